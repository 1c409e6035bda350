"""How far off progress is: three kinds of job run several times, and each run is foretold from the others."""

import math
import sys
from statistics import fmean, median

from trial_kit import new_project

from paceline.controller.progress.tracker import Reading, Tracker
from paceline.store.history import read_history

JOBS = {
    "tasks": "sc.parallelize(range(60), 60).map(lambda n: sum(i * i for i in range(4_000_000))).sum()",
    "skewed-join": """
        rows = spark.range(0, 12_000_000, 1, 48)
        rows = rows.selectExpr("if(id % 3 = 0, 0, id % 50000) key", "md5(string(id)) text")
        names = spark.range(50000).selectExpr("id key", "id % 97 name").hint("merge")
        rows.join(names, "key").groupBy("name").agg({"text": "max"}).collect()
    """,
    "iterations": """
        from pyspark.ml.classification import LogisticRegression
        from pyspark.ml.functions import array_to_vector
        rows = spark.range(0, 200_000, 1, 4).selectExpr("transform(sequence(1, 30), i -> sin(id * i)) x")
        label = (rows.x[0] + rows.x[1] > 0).cast("int")
        rows = rows.select(array_to_vector("x").alias("features"), label.alias("label"))
        LogisticRegression(maxIter=60, tol=0).fit(rows)
    """,
}


def reports(shape, others):
    """The share of the time that had passed at each report, the report, and the time that was left."""
    tracker, whole = Tracker(others, fmean(each.end.seconds for each in others)), shape.end.seconds
    for mark in shape.marks[1:-1]:
        tracker.note(
            mark.seconds, [Reading(mark.position, mark.busy, shape.stages[: math.ceil(mark.position)])]
        )
        yield from ((mark.seconds / whole, left, whole - mark.seconds) for left in tracker.news() if left)


def describe(name, shapes):
    runs = [list(reports(each, [other for other in shapes if other is not each])) for each in shapes]
    early = [report for run in runs for report in run if report[0] < 0.75]
    times = ", ".join(f"{each.end.seconds:.1f}" for each in shapes)
    print(f"{name}: {times} s, {sum(map(bool, runs))} of {len(runs)} runs foretold")
    if early:
        error = math.sqrt(fmean(math.log(left.likely / truth) ** 2 for _, left, truth in early))
        print(
            f"  first report at {median(run[0][0] for run in runs if run):.0%} of the time; of {len(early)} "
            f"in the first three quarters, the error of the time left is {error:.0%}, and in "
            f"{sum(left.least > truth for _, left, truth in early)} the least was too long"
        )


def main(runs=4):
    with new_project({"cores": 2, "executors": 1, "memory": "2g"}) as project:
        for name, code in JOBS.items():
            project.add(name, code)
        project.save()
        project.call("up", "pipeline.json").expect()
        for _ in range(runs):
            project.run("--force", slots=1).expect()
        observations = read_history(project / ".paceline").observations
    for name in JOBS:
        describe(name, [each.shape for each in observations if each.application == name and each.shape])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

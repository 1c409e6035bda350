"""Five steps on millions of rows: by memory ports, by Parquet, and merged by hand into one script.

Start-up is left aside: the session is warm, and a time runs from the first script's start to the last one's
end. The three take turns, after one round that is not counted. Arguments: [MILLIONS [ROUNDS]].
"""

import sys
from statistics import median

from trial_kit import new_project

STEPS = """
from pyspark.sql import Window, functions as F

def ingest(spark):
    return spark.range(ROWS).selectExpr(
        "pmod(hash(id), 200000) AS customer", "id AS at", "pmod(hash(id, 1), 50000) / 100 AS amount",
        "pmod(hash(id, 2), 40) AS shop", "pmod(hash(id, 3), 1000) / 1000 AS discount",
    ).repartition("customer")

def price(orders):
    return orders.where("amount > 1").withColumn("paid", F.expr("round(amount * (1 - discount / 2) * 100)"))

def sequence(orders):
    history = Window.partitionBy("customer").orderBy("at")
    return orders.withColumn("gap", F.col("at") - F.lag("at").over(history))

def score(orders):
    usual = F.avg("paid").over(Window.partitionBy("customer"))
    return orders.withColumn("unusual", F.col("paid") > 1.8 * usual)

def summarise(orders, output):
    totals = [F.count("*"), F.sum("paid"), F.sum("gap"), F.count_if("unusual"), F.max("discount")]
    rows = orders.groupBy("shop").agg(*totals, F.max("amount"), F.max("at")).collect()
    open(output, "w").write("".join(f"{tuple(row)}\\n" for row in sorted(rows)))
"""
IMPORTS = "import steps\nfrom paceline import app\n"
MERGED = "steps.summarise(steps.score(steps.sequence(steps.price(steps.ingest(spark)))), sys.argv[1])"


def lay_out(project, way):
    project.applications.clear()
    project.configuration.clear()
    if way == "merged":
        project.add("merged", IMPORTS + MERGED, o=[f"{way}.txt"])
        return
    place = "mem:" if way == "memory" else "out/"
    before = None
    for step in ("ingest", "price", "sequence", "score"):
        code = f"app.write(1, steps.{step}({'app.read(1)' if before else 'spark'}))"
        project.add(step, IMPORTS + code, i=[f"#{before}.o1"] if before else [], o=[place + step])
        before = step
    project.add(
        "summarise", IMPORTS + "steps.summarise(app.read(1), sys.argv[2])", i=["#score.o1"], o=[f"{way}.txt"]
    )


def main(millions=5, rounds=3):
    seconds = {"memory": [], "parquet": [], "merged": []}
    with new_project({"conf": {"spark.sql.shuffle.partitions": 4}}) as project:
        project.write("steps.py", f"ROWS = {millions * 10**6}\n{STEPS}")
        lay_out(project, "merged")
        project.call("up", project.save()).expect()
        for _ in range(rounds + 1):
            for way, times in seconds.items():
                lay_out(project, way)
                steps = project.run("--force").expect().result["applications"]
                times.append(steps[-1]["end"] - steps[0]["start"])
                print(
                    f"{way:8} {times[-1]:5.1f} s:", *(f"{each['end'] - each['start']:.1f}" for each in steps)
                )
        assert project.lines("memory.txt") == project.lines("parquet.txt") == project.lines("merged.txt")
    memory, parquet, merged = (median(times[1:]) for times in seconds.values())
    print(f"Equal results. Medians: memory {memory:.1f} s, Parquet {parquet:.1f} s, merged {merged:.1f} s.")
    print(f"Memory is {memory / parquet:.2f} of Parquet and {memory / merged:.2f} of merged.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

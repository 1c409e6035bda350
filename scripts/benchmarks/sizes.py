"""Replays chains of recorded Spark jobs over cluster sizes, and sets their cost against fixed sizes.

    python scripts/benchmarks/sizes.py FOLDER [RUNS]

FOLDER holds c3o-*.tsv from dos-group/c3o-experiments, and bell-*.csv from
dos-group/runtime-prediction-experiments. Two families of made-up jobs are played too.

A chain has 3 to 7 jobs. One run of each job at each size is held out as what really happens, and the
controller is given the others as `samples`. An executor takes 30 s to come, and is paid for meanwhile.
"""

import csv
import math
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean, median, quantiles

import paceline

# A job's recorded seconds, by the number of executors.
Job = dict[int, list[float]]
# A deadline is this many times the chain's usual time on its quickest size, evenly in the logarithm.
TIGHTEST, LOOSEST = 1.1, 4.0


@dataclass(frozen=True)
class Replay:
    """In executor-seconds. `cheapest` is of the fixed sizes that would have met the deadline."""

    used: float
    cheapest: float
    largest: float
    met: bool
    largest_met: bool


def c3o(folder: Path) -> list[Job]:
    jobs: defaultdict[tuple[str, ...], Job] = defaultdict(lambda: defaultdict(list))
    for file in sorted(folder.glob("c3o-*.tsv")):
        for row in csv.DictReader(file.read_text().splitlines(), delimiter="\t"):
            size, seconds = int(row.pop("instance_count")), float(row.pop("gross_runtime"))
            del row["slots"], row["memory"]
            jobs[file.name, *row.values()][size].append(seconds)
    return list(jobs.values())


def bell(folder: Path) -> list[Job]:
    jobs: list[Job] = []
    for file in sorted(folder.glob("bell-*.csv")):
        jobs.append(defaultdict(list))
        for row in csv.DictReader(file.read_text().splitlines()):
            jobs[-1][int(row["Nodes"])].append(float(row["Runtime"]) / 1000)
    return jobs


def made_up(noise: float) -> list[Job]:
    """Ernest's form: a fixed cost, work that divides, and communication that grows with the size."""
    random, jobs = Random(0), []
    for _ in range(30):
        fixed, work, talk = random.uniform(10, 80), math.exp(random.uniform(5, 8.5)), random.uniform(0, 2)
        usual = {size: fixed + work / size + talk * size for size in range(2, 25, 2)}
        jobs.append(
            {n: [each * random.lognormvariate(0, noise) for _ in range(6)] for n, each in usual.items()}
        )
    return jobs


def replay(jobs: list[Job], random: Random, script: Path) -> Replay | None:
    """None if no fixed size would have met the deadline."""
    chain = random.choices(jobs, k=random.randint(3, 7))
    sizes = sorted(set.intersection(*map(set, chain)))
    drawn = [{size: random.sample(job[size], len(job[size])) for size in sizes} for job in chain]
    quickest = min(sum(median(job[size]) for job in chain) for size in sizes)
    deadline = quickest * TIGHTEST * (LOOSEST / TIGHTEST) ** random.random()
    fixed = {size: sum(job[size][0] for job in drawn) for size in sizes}
    if min(fixed.values()) > deadline:
        return None
    executors = {"min": sizes[0], "max": sizes[-1], "step": sizes[1] - sizes[0], "time-to-add": 30}
    applications = [
        {"id": f"j{at}", "path": str(script), "samples": {size: times[1:] for size, times in job.items()}}
        for at, job in enumerate(drawn)
    ]
    configuration = [{"id": f"j{at}", "after": [f"j{at - 1}"] * (at > 0)} for at in range(len(chain))]
    pipeline = paceline.load(
        {
            "spark": {"executors": executors},
            "spark-applications": applications,
            "configuration": configuration,
        }
    )
    actual = {f"j{at}": {size: times[0] for size, times in job.items()} for at, job in enumerate(drawn)}
    result = paceline.simulate(pipeline, actual=actual, deadline=deadline, state=script.parent / "state")
    assert result.spending
    cheapest = min(size * seconds for size, seconds in fixed.items() if seconds <= deadline)
    return Replay(
        result.spending.executor_seconds,
        cheapest,
        sizes[-1] * fixed[sizes[-1]],
        bool(result.met),
        fixed[sizes[-1]] <= deadline,
    )


def main(folder: Path, runs: int) -> None:
    families = {
        "C3O": c3o(folder),
        "Bell": bell(folder),
        "Made up, 3% noise": made_up(0.03),
        "Made up, 10% noise": made_up(0.1),
    }
    print("| Records | Runs | Mean cost over cheapest | 90th percentile | Missed | By largest | Saving |")
    with tempfile.TemporaryDirectory() as scratch:
        script = Path(scratch, "job.py")
        script.touch()
        for name, jobs in families.items():
            played = (replay(jobs, Random(f"{name} {run}"), script) for run in range(runs if jobs else 0))
            if len(replays := list(filter(None, played))) > 1:
                ratios = [each.used / each.cheapest for each in replays]
                saving = 1 - sum(each.used for each in replays) / sum(each.largest for each in replays)
                misses = sum(not each.met for each in replays), sum(not each.largest_met for each in replays)
                costs = f"{fmean(ratios):.3f}", f"{quantiles(ratios, n=10)[-1]:.3f}"
                cells = name, len(replays), *costs, *misses, f"{saving:.0%}"
                print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 500)

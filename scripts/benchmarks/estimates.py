"""How well Paceline predicts times that were left out of the history. See docs/internals/measurements.md.

Usage: python scripts/benchmarks/estimates.py DATA

DATA holds c3o-sgd.tsv (dos-group/c3o-experiments) and bell-*.csv
(dos-group/runtime-prediction-experiments), itself or in a folder `runtimes`.
Every history is written to a state folder and read back, so the store's size limit applies.
"""

import argparse
import csv
import math
import random
import tempfile
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import product
from pathlib import Path
from statistics import fmean, median, quantiles
from time import thread_time
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

from paceline.controller.estimation.estimator import estimate
from paceline.controller.estimation.settings import setting_of
from paceline.controller.timing import Conditions, History, Observation, Timing
from paceline.dsl.pipeline import Application, Pipeline, Settings
from paceline.store.history import add_to_history, read_history


class Run(NamedTuple):
    job: str
    level: int
    cores: int
    size: int
    seconds: float

    @property
    def configuration(self) -> tuple[int, int, int]:
        return self.level, self.cores, self.size


@dataclass(frozen=True)
class Prediction:
    timing: Timing
    truth: Sequence[float]
    beyond: bool

    @property
    def error(self) -> float:
        return abs(self.timing.average / fmean(self.truth) - 1)


def read_c3o(folder: Path) -> list[Run]:
    """A job is a machine type and a number of features. `level` is the iteration count."""
    with open(folder / "c3o-sgd.tsv", newline="") as file:
        return [
            Run(
                f"{row['machine_type']} {row['features']}",
                int(row["iterations"]),
                int(row["slots"]),
                int(row["data_size_MB"]) * 10**6,
                float(row["gross_runtime"]),
            )
            for row in csv.DictReader(file, delimiter="\t")
        ]


def read_bell(folder: Path) -> list[Run]:
    """Nodes stand for cores: only their ratios matter."""
    runs = []
    for path in sorted(folder.glob("bell-*.csv")):
        with open(path, newline="") as file:
            runs += [
                Run(path.stem, 1, int(r["Nodes"]), 0, float(r["Runtime"]) / 1000)
                for r in csv.DictReader(file)
            ]
    return runs


def grouped(runs: Sequence[Run], key: Callable[[Run], Hashable]) -> list[list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return list(groups.values())


def pipeline_of(*applications: Application) -> Pipeline:
    return Pipeline(applications, Settings(), {}, date.min, "", ())


def history_of(application: Application, runs: Sequence[Run]) -> History:
    observations = []
    for index, run in enumerate(runs):
        level = application.levels.index(run.level) + 1
        setting = setting_of(application, level)
        observations.append(
            Observation("job", "", level, setting, run.seconds, index, str(index), run.cores, run.size)
        )
    with tempfile.TemporaryDirectory() as state:
        add_to_history(Path(state), observations)
        return read_history(Path(state))


def leave_out(runs: Sequence[Run], axes: Sequence[str], fixed: Sequence[str]) -> Iterator[Prediction]:
    """Hides every run at one value of each of `axes`, among runs of a job that agree in `fixed`."""
    for series in grouped(runs, lambda run: (run.job, *(getattr(run, name) for name in fixed))):
        application = Application("job", "", "", levels=tuple(sorted({run.level for run in series})))
        values = [sorted({getattr(run, axis) for run in series}) for axis in axes]
        if min(map(len, values)) < 2:
            continue
        for choice in product(*values):
            matches = [sum(getattr(run, a) == v for a, v in zip(axes, choice, strict=True)) for run in series]
            history = history_of(application, [run for run, n in zip(series, matches, strict=True) if n == 0])
            hidden = [run for run, n in zip(series, matches, strict=True) if n == len(axes)]
            beyond = any(value in (known[0], known[-1]) for value, known in zip(choice, values, strict=True))
            for alike in grouped(hidden, lambda run: run.configuration):
                now = Conditions({}, {"job": alike[0].size}, alike[0].cores, warm=True)
                timings = estimate(pipeline_of(application), history, now, slots=1)["job"]
                assert timings is not None
                timing = timings[application.levels.index(alike[0].level)]
                yield Prediction(timing, [run.seconds for run in alike], beyond)


def leave_one_run_out(runs: Sequence[Run]) -> Iterator[Prediction]:
    """Each run against the other runs of its configuration, given as `samples` with the other levels'."""
    for series in grouped(runs, lambda run: (run.job, run.cores, run.size)):
        levels = [[run.seconds for run in alike] for alike in grouped(series, lambda run: run.level)]
        for hidden in range(min(map(len, levels))):
            samples = tuple((*times[:hidden], *times[hidden + 1 :]) for times in levels)
            application = Application("job", "", "", levels=tuple(range(len(levels))), samples=samples)
            timings = estimate(pipeline_of(application), History(), Conditions(), slots=1)["job"]
            assert timings is not None
            for timing, times in zip(timings, levels, strict=True):
                yield Prediction(timing, [times[hidden]], beyond=False)


def synthetic(draw: Callable[[], float], samples: int) -> list[Run]:
    """Jobs of four levels whose times are multiplied by `draw()`."""
    cases = product(range(400), range(1, 5), range(samples + 1))
    return [Run(str(job), level, 1, 0, 100 * level * draw()) for job, level, _ in cases]


def figures(predictions: Sequence[Prediction]) -> list[str]:
    errors = [each.error for each in predictions]
    covered = fmean(time <= each.timing.worst for each in predictions for time in each.truth)
    width = median(each.timing.worst / each.timing.average for each in predictions)
    return [
        str(len(errors)),
        f"{median(errors):.1%}",
        f"{quantiles(errors, n=10)[-1]:.1%}",
        f"{covered:.1%}",
        f"{width:.2f}",
    ]


def table_of(title: str, *labels: str) -> Table:
    columns = ("Cases", "Median error", "90th percentile", "Runs within worst", "Worst / average")
    return Table(*labels, *columns, title=title)


def history_table(c3o: Sequence[Run], bell: Sequence[Run]) -> Table:
    found = {
        "C3O: a level": list(leave_out(c3o, ["level"], fixed=["cores", "size"])),
        "C3O: a cluster size": list(leave_out(c3o, ["cores"], fixed=["size"])),
        "C3O: both at once": list(leave_out(c3o, ["level", "cores"], fixed=["size"])),
        "Bell: a cluster size": list(leave_out(bell, ["cores"], fixed=[])),
    }
    found["Those four, pooled"] = [each for predictions in found.values() for each in predictions]
    found["C3O: an input size"] = list(leave_out(c3o, ["size"], fixed=["cores"]))
    table = table_of("Left out of the history", "Left out", "Range")
    for name, predictions in found.items():
        table.add_row(name, "all", *figures(predictions))
        table.add_row("", "inside", *figures([each for each in predictions if not each.beyond]))
        table.add_row("", "beyond", *figures([each for each in predictions if each.beyond]), end_section=True)
    return table


def samples_table(c3o: Sequence[Run], bell: Sequence[Run], chance: random.Random) -> Table:
    def log_normal() -> float:
        return chance.lognormvariate(0, 0.15)

    def student() -> float:
        return math.pow(1.05, chance.gauss(0, 1) / math.sqrt(chance.gammavariate(1.5, 2) / 3))

    def stragglers() -> float:
        return chance.lognormvariate(0, 0.03) * (chance.uniform(1, 2) if chance.random() < 0.03 else 1)

    records = {
        "C3O, 4 samples": c3o,
        "Bell, 6 samples": bell,
        "Log-normal 15%, 4 samples": synthetic(log_normal, 4),
        "Log-normal 15%, 1 sample": synthetic(log_normal, 1),
        "Student's t(3) 5%, 4 samples": synthetic(student, 4),
        "3% stragglers up to 2x, 4 samples": synthetic(stragglers, 4),
    }
    table = table_of("One run left out of the samples", "Records")
    for name, runs in records.items():
        table.add_row(name, *figures(list(leave_one_run_out(runs))))
    return table


def speed_table(chance: random.Random) -> Table:
    """Chains of five-level applications, with more runs behind them than the history keeps."""
    table = Table("Applications", "Cluster sizes", "Times kept", "Read", "Estimate", title="Processor time")
    for count, cluster_sizes in [(10, [2]), (1000, [2]), (1000, [2, 4, 8])]:
        applications = [
            Application(str(index), "", "", after=(str(index - 1),) if index else (), levels=(1, 2, 3, 4, 5))
            for index in range(count)
        ]
        observations = []
        for run, application in product(range(40), applications):
            level, cores, size = chance.randint(1, 5), chance.choice(cluster_sizes), chance.randrange(10**9)
            seconds = (3 + level) * chance.lognormvariate(0, 0.15)
            observations.append(
                Observation(application.id, "", level, str(level), seconds, run, str(run), cores, size)
            )
        with tempfile.TemporaryDirectory() as state:
            add_to_history(Path(state), observations)
            began = thread_time()
            history = read_history(Path(state))
        read = thread_time()
        estimate(pipeline_of(*applications), history, Conditions(), slots=4)
        times = f"{read - began:.3f} s", f"{thread_time() - read:.3f} s"
        table.add_row(str(count), str(len(cluster_sizes)), str(len(history.observations)), *times)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder = options.data / "runtimes" if (options.data / "runtimes").is_dir() else options.data
    if not (folder / "c3o-sgd.tsv").is_file() or not any(folder.glob("bell-*.csv")):
        parser.error(f"{folder} must hold c3o-sgd.tsv and bell-*.csv")
    chance = random.Random(options.seed)
    c3o, bell = read_c3o(folder), read_bell(folder)
    # The records are sorted by time, which would pass for a trend.
    chance.shuffle(c3o)
    chance.shuffle(bell)
    console = Console(width=130)
    console.print(history_table(c3o, bell))
    console.print(samples_table(c3o, bell, chance))
    console.print(speed_table(chance))


if __name__ == "__main__":
    main()

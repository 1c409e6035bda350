"""Reads the public records of Spark jobs and of workflows."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterator
from graphlib import TopologicalSorter
from pathlib import Path

from comparison import application

from paceline.dsl.pipeline import Application

Series = list[list[float]]


def read_c3o(folder: Path) -> list[Series]:
    """For each configuration, the runs at each iteration count."""
    runs: dict[tuple[str, ...], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with (folder / "c3o-sgd.tsv").open(newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            iterations, seconds = int(row.pop("iterations")), float(row.pop("gross_runtime"))
            runs[tuple(row.values())][iterations].append(seconds)
    return [[levels[count] for count in sorted(levels)] for levels in runs.values() if len(levels) > 1]


def read_bell(folder: Path) -> list[Series]:
    """These jobs have no levels, so four ever smaller clusters stand in for them."""
    series = []
    for path in sorted(folder.glob("bell-*.csv")):
        runs: dict[int, list[float]] = defaultdict(list)
        with path.open(newline="") as file:
            for row in csv.DictReader(file):
                runs[int(row["Nodes"])].append(float(row["Runtime"]) / 1000)
        sizes = [runs[nodes] for nodes in sorted(runs, reverse=True)]
        series += [sizes[first::step][:4] for step in (3, 4) for first in range(len(sizes) - 3 * step)]
    return series


RECORDS = {"c3o": read_c3o, "bell": read_bell}


def read_workflow(path: Path) -> Iterator[Application]:
    """The record's time is the top level's average. The lower levels and the worst times are made up."""
    workflow = json.loads(path.read_text())["workflow"]
    parents = {task["id"]: task["parents"] for task in workflow["specification"]["tasks"]}
    seconds = {task["id"]: task["runtimeInSeconds"] for task in workflow["execution"]["tasks"]}
    for name in TopologicalSorter(parents).static_order():
        average = tuple(seconds[name] * level / 4 for level in range(1, 5))
        value = tuple((level / 4) ** 0.5 for level in range(1, 5))
        worst = tuple(1.3 * each for each in average)
        yield application(name, parents[name], 4, value=value, average=average, worst=worst)

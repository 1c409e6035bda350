"""What Paceline and its peers are given to run, and how their results are read."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from spark_examples import example, printed

CONTENDERS = Path(__file__).parent / "contenders"
TRIO = [example(name) for name in ("wordcount.py", "pagerank.py", "mllib/logistic_regression.py")]


@dataclass
class Step:
    """`reads` and `writes` are the paths in `command` that Paceline is given as ports."""

    name: str
    command: list
    after: list
    reads: list = field(default_factory=list)
    writes: list = field(default_factory=list)


class Workload:
    """With `same_heap`, every contender is told its heap. Otherwise each has its default."""

    contenders = ("loop", "luigi", "snakemake", "airflow", "kedro", "cold", "warm", "floor")
    same_heap = False
    side_by_side = False
    steps: list

    def prepare(self, folder):
        """Called before each turn, off the clock."""

    def outcome(self, folder, seconds, outputs):
        """The seconds that count, and a result for each step, on which all contenders must agree."""
        return seconds, [printed(output) for output in outputs]


class Chain(Workload):
    def __init__(self, most=None):
        self.steps = [Step(f"step{n}", TRIO[n % 3], [f"step{n - 1}"] if n else []) for n in range(12)][:most]


class Wide(Workload):
    side_by_side = True

    def __init__(self, most=None):
        branches = [Step(f"branch{n}", TRIO[n % 3], ["first"]) for n in range(6)][:most]
        last = Step("last", TRIO[0], [each.name for each in branches])
        self.steps = [Step("first", TRIO[0], []), *branches, last]


class Heavy(Workload):
    # For one job, the other contenders are spark-submit again.
    contenders = ("loop", "cold")
    same_heap = True

    def __init__(self, most=None):
        self.steps = [Step("heavy", [str(CONTENDERS / "heavy.py")], [])]

    def outcome(self, folder, seconds, outputs):
        """The job times itself, from when it has a session."""
        result, own_seconds = outputs[0].rsplit("seconds", 1)
        return float(own_seconds), [printed(result)]


INPUTS = ("orders", "customers")
# Each table's sources and its query. All amounts are whole, so that the order of a sum cannot change it.
QUERIES = {
    "paid": (["orders"], "SELECT id, customer, product, day, amount FROM orders WHERE amount > 0"),
    "located": (["paid", "customers"], "SELECT * FROM paid JOIN customers USING (customer)"),
    "daily": (
        ["located"],
        "SELECT region, day, count(*) AS sales, sum(amount) AS revenue FROM located GROUP BY region, day",
    ),
    "spending": (
        ["located"],
        "SELECT region, customer, sum(amount) AS spent, count(DISTINCT product) AS products"
        " FROM located GROUP BY region, customer",
    ),
    "leaders": (
        ["spending"],
        "SELECT * FROM (SELECT *, rank() OVER (PARTITION BY region ORDER BY spent DESC) AS place"
        " FROM spending) WHERE place <= 100",
    ),
    "summary": (
        ["daily", "leaders"],
        "SELECT * FROM (SELECT region, sum(revenue) AS revenue FROM daily GROUP BY region)"
        " JOIN (SELECT region, sum(spent) AS from_leaders FROM leaders GROUP BY region) USING (region)",
    ),
}


class Tables(Workload):
    """Six queries over two million orders, each of which writes Parquet to tables/NAME."""

    contenders = ("loop", "declarative", "cold", "warm", "floor")
    same_heap = True
    side_by_side = True

    def __init__(self, most=None):
        self.steps = [self._step(name) for name in QUERIES][:most]

    def prepare(self, folder):
        shutil.rmtree(folder / "tables", ignore_errors=True)
        if not (folder / "input").exists():
            generate(folder / "input")

    def outcome(self, folder, seconds, outputs):
        return seconds, [fingerprint(folder / "tables" / step.name) for step in self.steps]

    def declarations(self, folder):
        """The same queries, for Spark Declarative Pipelines."""
        views = [
            f"CREATE TEMPORARY VIEW {name} AS SELECT * FROM parquet.`{folder}/input/{name}`;"
            for name in INPUTS
        ]
        tables = [
            f"CREATE MATERIALIZED VIEW {step.name} USING parquet AS {QUERIES[step.name][1]};"
            for step in self.steps
        ]
        return "\n".join([*views, *tables])

    @staticmethod
    def _step(name):
        sources, query = QUERIES[name]
        reads = [f"input/{each}" if each in INPUTS else f"tables/{each}" for each in sources]
        command = [str(CONTENDERS / "sql_step.py"), query, f"tables/{name}"]
        command += [word for pair in zip(sources, reads, strict=True) for word in pair]
        return Step(name, command, [each for each in sources if each in QUERIES], reads, [f"tables/{name}"])


def generate(folder, orders=2_000_000, customers=100_000, parts=4):
    random = np.random.default_rng(0)
    ranges = {"customer": (0, customers), "product": (0, 500), "day": (0, 365), "amount": (-500, 10_000)}
    for name in INPUTS:
        (folder / name).mkdir(parents=True)
    for part, ids in enumerate(np.array_split(np.arange(orders), parts)):
        columns = {name: random.integers(*bounds, len(ids)) for name, bounds in ranges.items()}
        pd.DataFrame({"id": ids, **columns}).to_parquet(folder / f"orders/{part}.parquet")
    regions = [f"region{number}" for number in random.integers(0, 20, customers)]
    frame = pd.DataFrame({"customer": np.arange(customers), "region": regions})
    frame.to_parquet(folder / "customers/0.parquet")


def fingerprint(table):
    """The columns and the rows, in any order of rows. None if there are no rows."""
    frame = pd.read_parquet(table)
    if frame.empty:
        return None
    hashes = pd.util.hash_pandas_object(frame, index=False)
    return list(frame.dtypes.astype(str).items()), len(frame), int(hashes.sum())


WORKLOADS = {"chain": Chain, "wide": Wide, "heavy": Heavy, "tables": Tables}

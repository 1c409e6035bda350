"""The shell commands of the README and the manual, read from the pages and run in their order.

Where a page names a script or a file without showing it, a small one stands in.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
# They install or test, as .ci/run and tests/cluster/installation do.
SET_UP = ("scripts/setup", "scripts/test", "source ")
# The pages whose commands need more than one machine's Spark 3.5, and what runs those.
ELSEWHERE = {
    "CONTRIBUTING.md": ".ci/run",
    "docs/guide/clusters.md": "scripts/lab/check.py",
    "docs/guide/masters.md": "tests/cluster/masters",
    "docs/guide/r.md": "tests/cluster/r",
    "docs/guide/spark-versions.md": "tests/cluster/installation",
    "docs/internals/testing.md": "tests",
}
COPIER = """\
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
spark.read.load(sys.argv[1], {!r}, header=True, inferSchema=True).write.parquet(sys.argv[2])
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


class Reader:
    """Someone who types one page's commands, at first at the top of a checkout."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns("out", ".*"))
        (folder / ".venv").symlink_to(sys.prefix)
        lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
        commands = (each.strip() for line in lines for each in line.partition(" #")[0].split("&&"))
        self.left = [each for each in commands if not each.startswith(SET_UP)]

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def copy(self, name, language, holding, page=None):
        self.write(name, next(each for each in blocks(page or self.page, language) if holding in each))

    def type(self, command, *statuses):
        if command.startswith("cd "):
            self.folder /= command[3:]
            return ""
        environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        done = subprocess.run(
            command, shell=True, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode in (statuses or [0]), (
            f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
        )
        return done.stdout

    def go_on(self, *statuses, until=None):
        """The page's next commands, up to the first that holds `until`."""
        while self.left and not (until and until in self.left[0]):
            self.type(self.left.pop(0), *statuses)

    def next(self, *statuses):
        return self.type(self.left.pop(0), *statuses)

    def run_snippet(self, holding):
        self.copy("snippet.py", "python", holding)
        self.type("python snippet.py")


def orders(day):
    return f"region,amount,order_day\neu,3,{day}\n"


def with_training(reader):
    reader.copy("pipeline.yaml", "yaml", "optional", "docs/guide/deadlines.md")
    reader.write("raw.csv", orders("2026-01-01"))
    reader.write("train.py", COPIER.format("csv"))
    reader.write("charts.py", COPIER.format("parquet"))


def after_a_failure(reader):
    with_training(reader)
    reader.write("train.py", "raise ValueError('not mended yet')")
    reader.type("paceline run pipeline.yaml", 1)
    reader.write("train.py", COPIER.format("csv"))


def with_january(reader):
    reader.copy("pipeline.yaml", "yaml", "totals.sql", "docs/guide/nights.md")
    reader.copy("totals.sql", "sql", "SELECT", "docs/guide/nights.md")
    reader.write("clean.py", COPIER.format("csv"))
    for day in (f"2026-01-{number:02}" for number in range(1, 32)):
        reader.write(f"raw/{day}.csv", orders(day))


def getting_started(reader):
    reader.go_on(until="validate")
    reader.copy("nightly.yaml", "yaml", "spark-applications")
    reader.go_on(until="paceline run")
    reader.next(0, 3)  # a busy machine may miss its minute


def report(reader):
    after_a_failure(reader)
    run = next(reader.folder.glob(".paceline/runs/2*")).name
    reader.left = [each.replace("RUN", run) for each in reader.left]


def backfills(reader):
    with_january(reader)
    reader.next()
    reader.write("raw/2026-01-05.csv", "")
    reader.next(1)
    assert "Traceback" in reader.next()
    reader.write("raw/2026-01-05.csv", orders("2026-01-05"))
    reader.run_snippet("paceline.backfill")


def lakehouse(reader):
    reader.go_on(until="half a line")
    reader.next()
    reader.next(1)


def init(reader):
    reader.copy("nightly.sh", "sh", "#!/bin/bash")
    reader.write("jobs/clean.py", "")
    reader.write("jobs/train.py", "")
    reader.left = ["paceline init nightly.sh", "paceline validate nightly.yaml"]


def executors(reader):
    reader.write("job.py", "")
    reader.run_snippet("simulate")


def python_api(reader):
    reader.copy("pipeline.json", "json", "spark-applications", "docs/reference/pipeline-file.md")
    reader.write("apps/clean.py", COPIER.format("csv"))
    reader.write("apps/svm.py", COPIER.format("parquet"))
    reader.write("raw/2026-01-31.csv", orders("2026-01-31"))
    reader.run_snippet("paceline.load")


# What each page takes for granted, and its commands as far as they need a hand. The rest must succeed.
PAGES = {
    "docs/guide/lakehouse.md": lakehouse,
    "docs/guide/getting-started.md": getting_started,
    "docs/guide/backfills.md": backfills,
    "README.md": None,
    "docs/commands.md": python_api,
    "docs/guide/deadlines.md": with_training,
    "docs/guide/executors.md": executors,
    "docs/guide/failures.md": after_a_failure,
    "docs/guide/init.md": init,
    "docs/guide/inside-a-script.md": None,
    "docs/guide/nights.md": with_january,
    "docs/guide/report.md": report,
    "docs/guide/reruns.md": after_a_failure,
    "docs/guide/several-clusters.md": None,
    "docs/reference/pipeline-file.md": lambda reader: reader.type("cd examples/five"),
}


def test_every_page_with_commands_is_run_somewhere():
    pages = [str(each.relative_to(ROOT)) for each in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))]
    assert {page for page in pages if blocks(page, "sh")} <= PAGES.keys() | ELSEWHERE.keys()
    assert all((ROOT / place).exists() for place in ELSEWHERE.values())


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("page", PAGES)
def test_a_pages_commands_end_as_it_says(tmp_path, page):
    reader = Reader(page, tmp_path)
    if prepare := PAGES[page]:
        prepare(reader)
    reader.go_on()

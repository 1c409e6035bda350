"""How Paceline and each of its peers runs a workload."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path

from contenders.airflow_kit import seconds_under_airflow
from spark_examples import SPARK
from trial_kit import timed
from workload_kit import CONTENDERS

SUBMIT = str(SPARK / "bin/spark-submit")
PACELINE = ("cold", "warm")
INSTALLED = ("luigi", "snakemake", "airflow", "kedro", "declarative")
EVERYONE = ("loop", *INSTALLED, *PACELINE, "floor")


def program(peer, name="python"):
    """In the environment that scripts/benchmarks/alternatives made for the peer."""
    return Path(sys.prefix, "peers", peer, "bin", name)


class Race:
    """Each contender is a method that gives its seconds, and what each step printed."""

    def __init__(self, project, workload, heap):
        self.project, self.workload, self.steps, self.gaps = project, workload, workload.steps, []
        self.environment = {**os.environ, "PYSPARK_PYTHON": sys.executable, "SUBMIT": SUBMIT}
        self.environment["SPARK_HOME"] = str(SPARK)
        if workload.same_heap:
            # Tasks run in Paceline's executor, and in the one JVM of every other contender.
            project.spark["memory"] = self.environment["SPARK_DRIVER_MEMORY"] = heap
        project.write("steps.json", json.dumps([asdict(step) for step in self.steps]))
        for step in self.steps:
            self._add(step)
        project.save()

    def turn(self, contender):
        """The seconds that count, and the results. No contender finds what an earlier one left."""
        for file in self.project.folder.glob("*.out"):
            file.unlink()
        self.workload.prepare(self.project.folder)
        return self.workload.outcome(self.project.folder, *getattr(self, contender)())

    def loop(self):
        lines = (f"{shlex.join([SUBMIT, *step.command])} > {step.name}.out" for step in self.steps)
        return self._time("bash", "-ec", "\n".join(lines)), self._printed()

    def luigi(self):
        return self._time(program("luigi"), CONTENDERS / "with_luigi.py"), self._printed()

    def snakemake(self):
        options = ["--cores", "2", "--snakefile", CONTENDERS / "Snakefile"]
        return self._time(program("snakemake", "snakemake"), *options), self._printed()

    def airflow(self):
        seconds = seconds_under_airflow(program("airflow", "airflow"), self.project.folder, self.environment)
        return seconds, self._printed()

    def kedro(self):
        shutil.copytree(CONTENDERS / "with_kedro", self.project.folder, dirs_exist_ok=True)
        runner = "ThreadRunner" if self.workload.side_by_side else "SequentialRunner"
        command = [program("kedro", "kedro"), "run", "--runner", runner]
        return self._time(*command, KEDRO_DISABLE_TELEMETRY="1"), self._printed()

    def declarative(self):
        """It runs the workload's queries and not its scripts, so nothing is printed."""
        self.project.write("tables.sql", self.workload.declarations(self.project.folder))
        storage = (self.project / "pipeline-storage").as_uri()
        spec = {"name": "tables", "storage": storage, "libraries": [{"glob": {"include": "tables.sql"}}]}
        self.project.write("spark-pipeline.yml", json.dumps(spec))
        warehouse = self.project / "spark-warehouse"
        shutil.rmtree(warehouse, ignore_errors=True)
        seconds = self._time(SPARK / "bin/spark-pipelines", "run", PYSPARK_PYTHON=str(program("declarative")))
        warehouse.rename(self.project / "tables")
        return seconds, []

    def floor(self):
        return self._time(SUBMIT, CONTENDERS / "merged.py"), self._printed()

    def cold(self):
        return self._paceline()[:2]

    def warm(self):
        """The session is new: its first run gets no help from an earlier one's compiled code."""
        self.project.call("up", "pipeline.json").expect()
        seconds, outputs, applications = self._paceline()
        self.project.call("down").expect()
        self.gaps += [later["start"] - earlier["end"] for earlier, later in pairwise(applications)]
        return seconds, outputs

    def _add(self, step):
        producers = {
            path: f"#{each.name}.o{n}" for each in self.steps for n, path in enumerate(each.writes, 1)
        }
        ports = {path: f"{{i{n}}}" for n, path in enumerate(step.reads, 1)}
        ports |= {path: f"{{o{n}}}" for n, path in enumerate(step.writes, 1)}
        self.project.add(
            step.name,
            path=step.command[0],
            args=[ports.get(word, word) for word in step.command[1:]],
            i=[producers.get(path, path) for path in step.reads],
            o=step.writes,
            after=step.after,
        )

    def _time(self, *command, **variables):
        environment = self.environment | variables
        done, seconds = timed(
            lambda: subprocess.run(command, cwd=self.project.folder, env=environment, capture_output=True)
        )
        assert done.returncode == 0, (done.stdout[-3000:] + done.stderr[-3000:]).decode(errors="replace")
        return seconds

    def _printed(self):
        return [(self.project / f"{step.name}.out").read_text() for step in self.steps]

    def _paceline(self):
        outcome, seconds = timed(lambda: self.project.run("--force").expect())
        return seconds, [outcome.log(step.name) for step in self.steps], outcome.result["applications"]

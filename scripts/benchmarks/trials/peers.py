"""Paceline against its alternatives, on the same unchanged scripts.

Run it through scripts/benchmarks/alternatives. The contenders take turns, so that a slow spell of the machine
falls on all of them.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

from spark_examples import SPARK, example, printed
from trial_kit import new_project, timed

HERE = Path(__file__).parent / "contenders"
PEERS = Path(sys.prefix, "peers/bin")
SUBMIT = str(SPARK / "bin/spark-submit")


@dataclass
class Step:
    name: str
    command: list
    after: list


def workloads():
    trio = [example(name) for name in ("wordcount.py", "pagerank.py", "mllib/logistic_regression.py")]
    branches = [Step(f"branch{n}", trio[n % 3], ["first"]) for n in range(6)]
    return {
        "chain": [Step(f"step{n}", trio[n % 3], [f"step{n - 1}"] if n else []) for n in range(12)],
        "wide": [
            Step("first", trio[0], []),
            *branches,
            Step("last", trio[0], [each.name for each in branches]),
        ],
        "heavy": [Step("heavy", [str(HERE / "heavy.py")], [])],
    }


class Race:
    """Each contender gives its seconds, and what each step printed."""

    def __init__(self, project, steps):
        self.project, self.steps, self.gaps = project, steps, []
        project.write("steps.json", json.dumps([asdict(step) for step in steps]))
        for step in steps:
            project.add(step.name, path=step.command[0], args=step.command[1:], after=step.after)
        project.save()

    def loop(self):
        return self._peer("bash", "-ec", self._shell_script())

    def luigi(self):
        return self._peer(PEERS / "python", HERE / "with_luigi.py")

    def snakemake(self):
        return self._peer(PEERS / "snakemake", "--cores", "2", "--snakefile", HERE / "Snakefile")

    def floor(self):
        return self._peer(SUBMIT, HERE / "merged.py")

    def cold(self):
        return self._paceline()[:2]

    def warm(self):
        """The session is new: its first run gets no help from an earlier one's compiled code."""
        self.project.call("up", "pipeline.json").expect()
        seconds, outputs, applications = self._paceline()
        self.project.call("down").expect()
        self.gaps += [later["start"] - earlier["end"] for earlier, later in pairwise(applications)]
        return seconds, outputs

    def _shell_script(self):
        lines = ([SUBMIT, *step.command] for step in self.steps)
        return "\n".join(
            f"{shlex.join(line)} > {step.name}.out" for step, line in zip(self.steps, lines, strict=True)
        )

    def _peer(self, *command):
        files = [self.project / f"{step.name}.out" for step in self.steps]
        for file in files:
            file.unlink(missing_ok=True)
        environment = {**os.environ, "PYSPARK_PYTHON": sys.executable, "SUBMIT": SUBMIT}
        environment["SPARK_HOME"] = str(SPARK)
        done, seconds = timed(
            lambda: subprocess.run(command, cwd=self.project.folder, env=environment, capture_output=True)
        )
        assert done.returncode == 0, done.stderr[-3000:].decode()
        return seconds, [file.read_text() for file in files]

    def _paceline(self):
        outcome, seconds = timed(lambda: self.project.run("--force").expect())
        return seconds, [outcome.log(step.name) for step in self.steps], outcome.result["applications"]


def own_seconds(outputs):
    """The heavy job times itself, from when it has a session."""
    result, seconds = outputs[0].rsplit("seconds", 1)
    return float(seconds), [result]


def compare(name, steps, contenders, rounds):
    times, expected = {each: [] for each in contenders}, None
    with new_project() as project:
        race = Race(project, steps)
        for _ in range(rounds):
            for contender in contenders:
                seconds, outputs = getattr(race, contender)()
                if name == "heavy":
                    seconds, outputs = own_seconds(outputs)
                results = [printed(output) for output in outputs]
                expected = expected or results
                assert all(results) and results == expected, f"{contender} disagrees on {name}"
                times[contender].append(seconds)
                print(f"{name} {contender}: {seconds:.1f} s")
    medians = {contender: median(each) for contender, each in times.items()}
    print(f"\n{name}: the results agree. Medians of {rounds}:")
    for contender, seconds in medians.items():
        ratios = (f"{seconds / medians[base]:.2f} of {base}" for base in ("loop", "floor") if base in medians)
        print(f"  {contender:10} {seconds:6.1f} s ", ", ".join(ratios))
    if name == "chain" and race.gaps:
        print(f"  median gap between warm applications: {median(race.gaps):.3f} s")


def main():
    everyone = ["loop", "luigi", "snakemake", "cold", "warm", "floor"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=workloads(), default=list(workloads()))
    parser.add_argument("--contenders", nargs="+", choices=everyone)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for name in options.workloads:
        # For one job, Luigi, Snakemake and the floor are spark-submit again.
        usual = ["loop", "cold"] if name == "heavy" else everyone
        compare(name, workloads()[name], options.contenders or usual, options.rounds)


if __name__ == "__main__":
    main()

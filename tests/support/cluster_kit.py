"""A user's project in a temporary folder, run through the real command."""

import json
import os
import resource
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

PACELINE = [sys.executable, "-P", "-m", "paceline"]
EXAMPLES = Path(__file__).parents[2] / "examples"
# The tests' runs are too short for the optimising compiler to pay.
QUICK_JVM = {"spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1"}

# Put before a test's script. Scripts that run side by side meet through files in the project's folder.
PRELUDE = """\
import os, sys, time
from pathlib import Path
from pyspark.sql import SparkSession
HERE = Path({folder!r})
def signal(name, text=""):
    (HERE / (name + ".part")).write_text(str(text))
    (HERE / (name + ".part")).rename(HERE / name)
def await_signal(name):
    for _ in range(2400):
        if (HERE / name).exists():
            return (HERE / name).read_text()
        time.sleep(0.05)
    raise TimeoutError(name)
"""
SPARK = "spark = SparkSession.builder.getOrCreate()\nsc = spark.sparkContext\n"


def wait_for(condition, what, limit=150):
    end = time.monotonic() + limit
    while not (found := condition()):
        assert time.monotonic() < end, f"waited {limit} s for {what}"
        time.sleep(0.05)
    return found


class Outcome:
    def __init__(self, code, stdout, stderr):
        self.code, self.stdout, self.stderr = code, stdout, stderr

    @property
    def result(self):
        return json.loads(self.stdout)

    def __getitem__(self, application):
        return next(each for each in self.result["applications"] if each["id"] == application)

    @property
    def statuses(self):
        return {each["id"]: each["status"] for each in self.result["applications"]}

    def log(self, application):
        return Path(self[application]["log"]).read_text()

    def expect(self, code=0):
        assert self.code == code, f"exit {self.code}\n{self.stderr[-6000:]}"
        return self


class Running:
    def __init__(self, command, folder, env):
        self._errors = folder / f"stderr-{time.monotonic_ns()}"
        with self._errors.open("w") as errors:
            self.process = subprocess.Popen(
                command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=errors, text=True
            )

    @property
    def progress(self):
        return self._errors.read_text()

    def await_signal(self, name):
        """Gives up as soon as the run has ended."""
        path = self._errors.with_name(name)
        wait_for(lambda: path.exists() or self.process.poll() is not None, name)
        assert path.exists(), self.progress
        return path.read_text()

    def finish(self, timeout=400):
        stdout, _ = self.process.communicate(timeout=timeout)
        return Outcome(self.process.returncode, stdout, self.progress)


class Project:
    """With `spark` and `warm_state`, its runs use the session that the whole test suite shares."""

    def __init__(self, folder, spark=None, warm_state=None, env=None):
        self.folder = folder
        self.env = env or {}
        self.spark = spark or {}
        self.applications, self.configuration = [], []
        if warm_state:
            (folder / ".paceline").mkdir(parents=True)
            (folder / ".paceline/warm-session").symlink_to(warm_state / "warm-session")

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def add(self, id, code=None, *, i=(), o=(), after=(), spark=True, **keys):
        """`code` finds `spark` and `sc` made, unless `spark` is false."""
        keys = {key.replace("_", "-"): value for key, value in keys.items()}
        if code is not None:
            head = PRELUDE.format(folder=str(self.folder)) + (SPARK if spark else "")
            self.write(keys.setdefault("path", f"{id}.py"), head + textwrap.dedent(code))
        self.applications.append({"id": id, **keys})
        self.configuration.append({"id": id, "i": list(i), "o": list(o), "after": list(after)})

    def save(self, **top):
        document = {"spark": self.spark, "spark-applications": self.applications, **top}
        return self.write("pipeline.json", json.dumps({**document, "configuration": self.configuration}))

    def start(self, *flags, env=None, **top):
        self.save(**top)
        return self.begin("run", "pipeline.json", "--json", *flags, env=env)

    def run(self, *flags, env=None, **top):
        return self.start(*flags, env=env, **top).finish()

    def begin(self, *arguments, env=None):
        return Running(
            [*PACELINE, *map(str, arguments)], self.folder, {**os.environ, **self.env, **(env or {})}
        )

    def call(self, *arguments, env=None):
        return self.begin(*arguments, env=env).finish()

    def lines(self, output):
        """The sorted lines of a text output, be it a file or a folder of parts."""
        path = self / output
        parts = sorted(path.glob("part-*")) if path.is_dir() else [path]
        return sorted(line for part in parts for line in part.read_text().splitlines())


def describe(process):
    try:
        return " ".join(process.cmdline()) if process.status() != psutil.STATUS_ZOMBIE else ""
    except psutil.Error:
        return ""


def tag_processes():
    """Marks all that this process starts from now on, so that tests never see or kill what is not theirs.

    The tag is a limit that Linux no longer enforces. Unlike a variable, it survives a new process title.
    """
    _, hard = resource.prlimit(0, psutil.RLIMIT_LOCKS)
    resource.setrlimit(psutil.RLIMIT_LOCKS, (os.getpid(), hard))


def _is_ours(process):
    try:
        return process.rlimit(psutil.RLIMIT_LOCKS)[0] == os.getpid()
    except psutil.Error:
        return False


def runtime_processes():
    """Every live Ray, Java or Paceline process that this one has started since `tag_processes`."""
    marks = ("ray::", "/ray/", "java ", "paceline.actors")
    ours = filter(_is_ours, psutil.process_iter())
    return {each for each in ours if any(mark in describe(each) for mark in marks)}


def find_processes(mark, among=None):
    return [each for each in (runtime_processes() if among is None else among) if mark in describe(each)]

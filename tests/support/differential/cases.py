"""A script to compare, and what it left on one side."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).with_name("scripts")
CONF = {
    "spark.sql.shuffle.partitions": 2,
    # A doctest's barrier stage needs four cores. With two, Spark would wait ten minutes before it refuses.
    "spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures": 1,
    "spark.scheduler.barrier.maxConcurrentTasksCheck.interval": "1s",
}
# The quick compiler alone suits such short jobs. With it, ALS overflows the usual stack.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -Xss4m"
TIMEOUT = 300


@dataclass(frozen=True)
class Case:
    name: str
    script: Path
    args: tuple[str, ...] = ()
    prepare: Callable[[Path], None] = lambda folder: None  # writes its inputs into its working folder
    outputs: tuple[str, ...] = ()  # follow `args`; under Paceline they are ports, and so are staged
    uses_catalog: bool = False  # tables are shared by design, so such cases take turns
    own_jvm: bool = False  # under spark-submit, it would leave something in a JVM that others use
    own_session: bool = False  # under Paceline, it needs a session that was started for it


class Record:
    """One case on one side. It counts as done once its outcome is saved."""

    def __init__(self, side, case):
        self.case = case
        self.folder = side / case.name
        self.work = self.folder / "work"
        self._outcome = self.folder / "outcome.json"

    @property
    def done(self):
        return self._outcome.exists()

    @property
    def outcome(self):
        return json.loads(self._outcome.read_text())

    def begin(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.work.mkdir(parents=True)
        self.case.prepare(self.work)

    def save(self, succeeded, printed, seconds):
        self._outcome.write_text(json.dumps({"succeeded": succeeded, "printed": printed, "seconds": seconds}))

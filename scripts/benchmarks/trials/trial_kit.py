"""What the trials share."""

import contextlib
import tempfile
import time
from pathlib import Path

from cluster_kit import Project, tag_processes


@contextlib.contextmanager
def new_project(spark=None):
    tag_processes()
    with tempfile.TemporaryDirectory(prefix="trial-") as folder:
        project = Project(Path(folder), spark)
        try:
            yield project
        finally:
            project.call("down")


def timed(action):
    """The outcome, and the seconds that it took by the wall clock."""
    began = time.monotonic()
    outcome = action()
    return outcome, time.monotonic() - began


def levels(outcome):
    return " ".join(str(each["level"] or "-") for each in outcome.result["applications"])

"""A project as version 0.1.0 left it: see scripts/dev/record_released_state. Never record it again."""

import fcntl
import json
import shutil
import subprocess
from pathlib import Path

import pytest

ARCHIVE = Path(__file__).parents[2] / "quick/store/formats/state-0.1.0.tar.gz"
# Stored results hold digests of absolute paths, so they count only where they were made.
FOLDER = Path("/tmp/paceline-released-state")
FINISHED = ("clean", "log", "table", "hold", "count", "note.eu", "note.us", "direct")


def printed(name):
    """What that version's own command printed."""
    return json.loads((FOLDER / "printed" / f"{name}.json").read_text())


def data_files():
    files = (path for path in (FOLDER / "out").rglob("*") if path.is_file())
    return {path: path.stat().st_mtime_ns for path in files if ".paceline-outputs" not in path.parts}


@pytest.fixture(name="released")
def released_fixture(monkeypatch):
    """In nightly.yaml, all but `gate` succeeded. Then a run of killed.yaml was killed while it wrote."""
    with FOLDER.with_suffix(".lock").open("a") as lock, monkeypatch.context() as patch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir(mode=0o700)
        # Python's tarfile would round the modification times.
        subprocess.run(["tar", "--extract", "--no-same-owner", "--file", ARCHIVE], cwd=FOLDER, check=True)
        patch.chdir(FOLDER)
        patch.setenv("NIGHTLY_TOKEN", "not-a-real-token")
        yield FOLDER
        shutil.rmtree(FOLDER)

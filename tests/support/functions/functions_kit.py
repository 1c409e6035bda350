"""A session with GraalPy, for the tests and the benchmark."""

import os
from pathlib import Path

import pytest

from paceline.actors.spark.functions import artefacts

CORPUS = Path(__file__).parent


def require_graalpy():
    if artefacts.missing(artefacts.folder_in(os.environ)):
        pytest.skip("GraalPy is not installed: run scripts/dev/fetch_graalpy")


def notes_in(log):
    """Paceline's lines about where functions ran."""
    return [
        line
        for line in log.splitlines()
        if line.startswith("paceline: ") and ("JVM" in line or "CPython" in line)
    ]

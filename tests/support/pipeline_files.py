"""Small pipelines for the tests of the file format. They expect the `project` fixture's folder."""

import pytest

from paceline import PipelineError, load


def one(entry=None, top=None, **keys):
    """One application, `a`, that reads in.csv and writes out/a. Underscores in `keys` are hyphens."""
    keys = {name.replace("_", "-"): value for name, value in keys.items()}
    return {
        "spark-applications": [{"id": "a", "path": "app.py", **keys}],
        "configuration": [{"id": "a", "i": ["in.csv"], "o": ["out/a"], **(entry or {})}],
        **(top or {}),
    }


def wired(**entries):
    """An application for each configuration entry; it writes out/ID unless the entry says otherwise."""
    return {
        "spark-applications": [{"id": name, "path": "app.py"} for name in entries],
        "configuration": [{"id": name, "o": [f"out/{name}"], **entry} for name, entry in entries.items()],
    }


def only_application(*sources, **options):
    (application,) = load(*sources, **options).applications
    return application


def faults_of(*sources, **options):
    with pytest.raises(PipelineError) as caught:
        load(*sources, **options)
    return [str(fault) for fault in caught.value.faults]


def only_fault(*sources, **options):
    faults = faults_of(*sources, **options)
    assert len(faults) == 1, faults
    return faults[0]

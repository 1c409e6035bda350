"""`paceline.app` with no Spark, and the reading of SQL files."""

import json
import subprocess
import sys

import pytest

from paceline import app
from paceline.actors.runners.app_runtime import reported_progress
from paceline.actors.runners.process.sql import statements


class Clock:
    now = 0.0

    def instant(self):
        return self.now


def rounds_done(monkeypatch, stop_at, costs, **limits):
    clock = Clock()
    monkeypatch.setattr(app, "_instant", clock.instant)
    monkeypatch.setenv("PACELINE_APP", json.dumps({"inputs": [], "outputs": [], "stop_at": stop_at}))
    done = []
    for r in app.rounds(**limits):
        clock.now += costs[min(r, len(costs) - 1)]
        done.append(r)
    assert done == list(range(len(done)))
    return len(done)


@pytest.mark.parametrize(
    ("stop_at", "costs", "limits", "expected"),
    [
        (10.5, [1], {}, 10),
        (20.5, [8, 1], {}, 13),
        (0.5, [1], {"floor": 3}, 3),
        (100, [1], {"ceiling": 4}, 4),
        (None, [1], {"floor": 2}, 2),
        (None, [1], {"ceiling": 7}, 7),
        (0, [1], {"floor": 0}, 0),
    ],
)
def test_rounds(monkeypatch, stop_at, costs, limits, expected):
    assert rounds_done(monkeypatch, stop_at, costs, **limits) == expected


def test_misuse_is_named(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["script", "in", "out"])
    monkeypatch.setenv("PACELINE_NI", "1")
    with pytest.raises(IndexError, match="no input 2: this application has 1"):
        app.read(2)
    with pytest.raises(TypeError, match="not a list"):
        app.write(1, [])
    with pytest.raises(ValueError, match="loss"):
        app.report(loss=float("nan"))
    with pytest.raises(ValueError, match="floor=3, ceiling=2"):
        app.rounds(3, 2)


def test_a_bare_result_never_replaces_what_is_to_be_updated(monkeypatch):
    port = {"location": "sales", "kind": "table", "update": True}
    monkeypatch.setenv("PACELINE_APP", json.dumps({"inputs": [], "outputs": [port]}))
    monkeypatch.setattr(app, "_is_frame", lambda _: True)
    with pytest.raises(ValueError, match=r"which part of it to change: write to \{o1\}"):
        app.write(1, object())


def test_importing_it_pulls_in_neither_ray_nor_spark():
    code = "import sys; from paceline import app; print({'ray', 'pyspark'} & set(sys.modules), app.quality)"
    printed = subprocess.check_output([sys.executable, "-c", code], env={"PACELINE_QUALITY": "25"}, text=True)
    assert printed == "set() 25\n"


def test_statements_end_only_at_real_semicolons():
    text = (
        "-- it's; a note\nSELECT ';', `a;b`, \"\\\";\" /* ; */;\n\n;\nSELECT /*+ REPARTITION(2) */ 2\n-- end"
    )
    assert list(statements(text)) == [
        (2, 'SELECT \';\', `a;b`, "\\";" /* ; */'),
        (5, "SELECT /*+ REPARTITION(2) */ 2\n-- end"),
    ]


def test_progress_is_harmless_under_spark_submit_and_where_it_cannot_be_written(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    app.progress(0.25)
    monkeypatch.setenv("PACELINE_APP", json.dumps({"inputs": [], "outputs": [], "progress": "gone/progress"}))
    app.progress(0.5)
    assert not list(tmp_path.iterdir())


def test_the_latest_progress_is_read_back(monkeypatch, tmp_path):
    description = {"inputs": [], "outputs": [], "progress": str(tmp_path / "progress")}
    monkeypatch.setenv("PACELINE_APP", json.dumps(description))
    assert reported_progress(str(tmp_path)) is None
    for fraction in (0, 1 / 3, sum([0.1] * 10) + 1e-9):
        app.progress(fraction)
        assert reported_progress(str(tmp_path))[0] == pytest.approx(fraction, abs=0.001)


@pytest.mark.parametrize("fraction", [-0.1, 50, float("nan"), float("inf")])
def test_progress_takes_only_a_fraction(fraction):
    with pytest.raises(ValueError, match=r"app\.progress takes a fraction from 0 to 1"):
        app.progress(fraction)

"""Samples through a whole run on the fake back end, drawn by the product's own code."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from fake_clusters import Spread
from fake_project import Project
from sample_kit import rows_in, write_parts

import paceline
from paceline.actors.runners.sampling import SampleRefused, Samples
from paceline.actors.spark import sample_guard
from paceline.api.planning.plan import plan
from paceline.cli.commands import check
from paceline.cli.commands import plan as commands
from paceline.controller.estimation.settings import axis_of
from paceline.store.reuse.conditions import conditions_of

BY_LEVEL = {"path": "raw", "sample": "{quality}"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    write_parts(tmp_path / "raw", [10] * 10)
    return Project(tmp_path)


def add_reader(project, source=BY_LEVEL, o=("out/model",), then=lambda samples, given: None):
    """Returns a list that gets the path and the number of rows that each attempt was given."""
    seen = []

    async def read(actor):
        samples = Samples(actor.application, actor.spec, actor.inputs)
        (given,) = map(Path, samples.draw())
        seen.append((given, len(rows_in(given))))
        then(samples, given)

    project.add("train", i=[source], o=o, seconds=(10, 30, 100))
    project.applications["train"] |= {"levels": [0.1, 0.3, 1], "args": ["{i1}", "{o1}"]}
    project.extras["train"] = read
    return seen


def command(capsys, *arguments):
    app = typer.Typer()
    for each in (commands.plan, commands.simulate, check.validate):
        app.command()(each)
    app(list(map(str, arguments)), standalone_mode=False)
    return capsys.readouterr().out


def test_a_night_with_more_time_reads_more_and_no_sample_is_left(project, tmp_path):
    seen, before = add_reader(project), rows_in(tmp_path / "raw")
    for deadline in (25, 50, 50, 500):
        project.run(deadline=deadline)
        assert not list(tmp_path.rglob(".paceline-sample-*"))
    assert [rows for _, rows in seen] == [10, 30, 100] and rows_in(tmp_path / "raw") == before
    assert seen[0][0].is_relative_to(tmp_path / "out") and seen[-1][0] == tmp_path / "raw"


@pytest.mark.parametrize("change", [{"sample": 0.2}, {"sample-seed": 1}, {"sample": 1}])
def test_a_result_is_not_reused_for_another_sample(project, change):
    source = {"path": "raw", "sample": 0.1}
    project.add("train", i=[source], o=["out/model"])
    project.applications["train"]["args"] += ["{i1}"]
    project.run()
    assert project.run()["train"].status == "reused"
    code = conditions_of(project.load(), cores=1).code
    source |= change
    assert plan(project.load()).applications[0].why == "the sample of input 1 changed"
    assert (conditions_of(project.load(), cores=1).code == code) == ("sample" not in change)


def test_times_are_learned_along_the_share():
    assert axis_of(['"10%"', '"100%"'], ["0.3"]).work == {'"10%"': 0.1, '"100%"': 1, "0.3": 0.3}


def test_the_sample_behind_a_memory_port_lasts_as_long_as_the_run(project, tmp_path):
    seen = add_reader(project, o=["mem:weights"])

    async def score(actor):
        assert len(rows_in(seen[0][0])) == 10

    project.add("score", i=["#train.o1"], o=["out/score"])
    project.extras["score"] = score
    assert project.run(policy="fixed:1")["score"].status == "succeeded"
    assert seen[0][0].is_relative_to(project.state) and not seen[0][0].exists()


def test_on_another_cluster_the_sample_is_of_the_copy_and_lies_there(tmp_path):
    project, seen = Spread(tmp_path), []
    write_parts(tmp_path / "east/data", [10] * 10)

    def read(spec):
        (given,) = Samples(project.load().by_id["train"], spec, [spec.copies[0]]).draw()
        seen.extend((given, *(each.resolve() for each in Path(given).parent.iterdir())))

    project.add("train", "west", i=[{"path": "east/data/*.csv", "sample": 0.2}], o=["east/model"])
    project.applications["train"]["args"] += ["{i1}"]
    project.extras["train"] = read
    assert project.run()["train"].status == "succeeded" and not project.leftovers()
    assert len(seen) == 3 and all(Path(each).is_relative_to(tmp_path / "west") for each in seen)


@pytest.mark.parametrize(
    "code",
    [
        "shutil.rmtree(given)",
        "open(given + '/new.csv', 'w')",
        "open(given + '_clean', 'w')",
        "open(first, 'w')",
        "open(first, 'r+').write('no')",
        "os.chdir(given); os.truncate(os.path.basename(first), 0)",
    ],
)
def test_a_script_that_writes_where_it_reads_fails_and_harms_nothing(project, tmp_path, code):
    script = (
        "import contextlib, glob, os, runpy, shutil, sys\n"
        "guard, scratch, given = sys.argv[1:]\n"
        "runpy.run_path(guard)['watch'](scratch)\n"
        "first = glob.glob(given + '/*')[0]\n"
        f"with contextlib.suppress(OSError): {code}"
    )

    def write(samples, given):
        (scratch,) = project.state.glob("runs/*/scratch/train*")
        samples.require_unchanged()
        subprocess.run(
            [sys.executable, "-S", "-c", script, sample_guard.__file__, scratch, given], check=True
        )
        with pytest.raises(SampleRefused, match="where it reads, and there it had only a sample"):
            samples.require_unchanged()

    seen, before = add_reader(project, then=write), rows_in(tmp_path / "raw")
    project.run(policy="fixed:1")
    assert seen and rows_in(tmp_path / "raw") == before and len(list((tmp_path / "raw").iterdir())) == 10


def test_files_that_go_or_change_behind_their_links_are_noticed(project, tmp_path):
    def meddle(samples, given):
        linked = next(given.iterdir()).resolve()
        assert not samples.loss() and not list(samples.warnings())
        linked.write_text("")
        assert not samples.loss() and "raw changed while train read" in next(samples.warnings())
        linked.unlink()
        assert "went while it read a sample" in samples.loss()

    seen = add_reader(project, then=meddle)
    project.run(policy="fixed:1")
    assert seen


def test_plan_and_simulate_tell_of_the_sample(project, tmp_path, capsys):
    add_reader(project)
    project.load()
    text = command(capsys, "plan", tmp_path / "p.json", "--policy", "fixed:2")
    assert "train reads 30% of input 1: 3 of its 10 files, with no copy" in text
    simulated = json.loads(command(capsys, "simulate", tmp_path / "p.json", "--deadline", 20, "--json"))
    assert [(each["asked"], each["share"]) for each in simulated["applications"][0]["sampled_inputs"]] == [
        (0.1, None)
    ]


def test_what_a_producer_has_yet_to_write_is_not_looked_at(project, tmp_path):
    project.add("clean", o=["out/clean"])
    add_reader(project, {"path": "#clean.o1", "sample": "{quality}"})
    (sample,) = plan(project.load(), policy="fixed:1").applications[1].sampled_inputs
    assert (sample["asked"], sample["share"]) == (0.1, None)


def test_a_table_is_refused_before_anything_starts_even_with_time_for_all_of_it(project, tmp_path, capsys):
    add_reader(project)
    write_parts(tmp_path / "raw/_delta_log", [1])
    project.load()
    for action in (
        lambda: command(capsys, "validate", tmp_path / "p.json"),
        lambda: plan(project.load()),
        project.run,
    ):
        with pytest.raises(
            paceline.PipelineError, match=r"train: .*raw cannot be sampled: it is a Delta table"
        ):
            action()
    assert not project.ran

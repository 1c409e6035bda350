import errno
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from report_kit import chain, pipeline_file, play

import paceline
from paceline.api.planning.plan import plan
from paceline.api.result import Result
from paceline.api.runs import find_run
from paceline.cli.main import main
from paceline.controller import forecast
from paceline.report import graph, timeline
from paceline.report.curves import curves
from paceline.report.model import Bar, Report, Step
from paceline.report.page import headline, render
from paceline.report.planned import report_of_plan
from paceline.report.recorded import report_of_run
from paceline.store.journal.file import Journal
from paceline.store.journal.log_ends import KEPT_BYTES, KEPT_LINES, masked_end, read_log_ends
from paceline.store.journal.outline import read_outline
from paceline.store.journal.records import AttemptStarted
from paceline.store.packing import pack, unpack

SAMPLES = Path(__file__).parents[1] / "store" / "formats"


@pytest.fixture
def file(tmp_path):
    return pipeline_file(tmp_path / "project", chain("a", "b", "c"))


def report(file, result):
    return report_of_run(file.parent / ".paceline", result.run)


def folder_of(file, result):
    return file.parent / ".paceline" / "runs" / result.run


def command(*words):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, words)))
    return stop.value.code or 0


def test_the_plan_is_the_one_made_before_the_run_and_outlives_the_file(file, tmp_path):
    before = plan(paceline.load(file), deadline=80)
    result = play(file, deadline=80, slowdown=lambda name: 2.0 if name == "a" else 1.0)
    state = shutil.move(file.parent / ".paceline", tmp_path / "moved")
    shutil.rmtree(file.parent)
    found = report_of_run(Path(state), result.run)
    assert [(each.planned.level, each.planned.start, each.planned.end) for each in found.steps] == [
        (each.level, each.start, each.end) for each in before.applications
    ]
    assert found.planned_end == before.elapsed
    assert found.steps[0].seconds == pytest.approx(2 * found.steps[0].planned.seconds)
    assert found.steps[2].level < found.steps[2].planned.level
    assert found.steps[0].attempts[0].log_end == "done"
    assert [list(step.parents) for step in found.steps] == [[], [0], [1]]
    assert all(each.reason in render(found) for each in result.applications)


def test_time_is_split_with_no_overlap():
    attempts = [(10, 20, "failed"), (15, 30, "succeeded"), (32, 40, "succeeded"), (33, 35, "succeeded")]
    bars = [Bar("a", 1, *each) for each in attempts]
    found = Report(Result("run", "succeeded", None, 41.0, ()), "", 0.0, [Step("a", "succeeded", 1, bars)])
    assert timeline.phases(found) == {"start-up": 10, "lost": 5, "work": 23, "waiting": 2, "shutdown": 1}
    assert timeline.lanes(bars) == [bars[::2], bars[1::2]]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "Finished in 93.5s"),
        ({"deadline": 200}, "Met its deadline with 106.5s to spare"),
        ({"deadline": 30}, "Missed its deadline by 9.5s"),
        ({"deadline": 30, "on_miss": "stop"}, "Refused: the work did not fit"),
        ({"fails": {"b": "no such column"}}, "Failed after 71s"),
    ],
)
def test_the_headline_is_the_outcome(file, settings, said):
    found = report(file, play(file, **settings))
    assert headline(found) == said
    assert said in render(found)


def test_trends_are_of_this_pipeline_up_to_this_run(file, tmp_path):
    first, second = play(file, policy="fixed:1"), play(file, policy="fixed:5")
    other = pipeline_file(tmp_path / "other", chain("x"))
    foreign = play(other)
    shutil.move(folder_of(other, foreign), folder_of(file, foreign))
    pipeline_file(file.parent, chain("a", "b", "c"), levels=[100, 200, 300, 400, 500])
    third = play(file, deadline=500)
    assert [run.run for run in report(file, second).past] == [first.run, second.run]
    found = report(file, third)
    assert [run.quality for run in found.past] == pytest.approx([0.2**0.5, 1.0, 1.0])
    assert curves(found)[0].earlier == [(1, 22.5)]  # 100 iterations, then the top level and now the lowest


def test_no_secret_is_kept_or_shown(tmp_path, monkeypatch):
    secrets = {"DATABASE": "named-in-the-file", "AWS_SECRET_ACCESS_KEY": "only-inherited"}
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    levels = [{"n": number, "api_key": "in-a-level"} for number in range(5)]
    env = {"DB": {"from-env": "DATABASE"}}
    file = pipeline_file(
        tmp_path, chain("a"), env=env, levels=levels, args=["{quality.n}", "{quality.api_key}"]
    )
    result = play(
        file, says="saw named-in-\x1b[1mthe-file and only-inherited\n", fails={"a": "named-in-the-file"}
    )
    for name in secrets:
        monkeypatch.delenv(name)
    page = render(report(file, result))
    assert "saw [redacted] and [redacted]" in page
    kept = b"".join(path.read_bytes() for path in folder_of(file, result).glob("*.msgpack"))
    for secret in (*secrets.values(), "in-a-level"):
        assert secret not in page
        assert secret.encode() not in kept


@pytest.mark.parametrize("secret", ["QWERTYUIOPASDF", "QWERTY\nUIOPASDF", "QWÉRTYÜIOPÅSDF"])
def test_no_cut_leaves_a_piece_of_a_secret(tmp_path, secret):
    log = tmp_path / "log"
    for after in range(KEPT_BYTES - 30, KEPT_BYTES + 40):
        log.write_text("." * 100 + secret + "." * after)
        end = masked_end(log, frozenset([secret]))
        assert not set(end) & set(secret)
        assert end.endswith("." * (KEPT_BYTES - 30))


def test_only_the_last_lines_are_kept(tmp_path):
    (tmp_path / "log").write_bytes(b"".join(b"%d\n" % number for number in range(9999)) + b"\xff\n")
    lines = masked_end(tmp_path / "log", frozenset()).split("\n")
    assert (len(lines), lines[-2]) == (KEPT_LINES, "9998")


def test_a_full_disk_costs_the_report_its_extras_and_the_run_nothing(file, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("paceline.store.journal.outline.write_document", full)
    monkeypatch.setattr("paceline.store.journal.log_ends.write_document", full)
    result = play(file, deadline=80, says="never masked")
    assert result.met
    page = render(report(file, result))
    assert "outline is missing" in page
    assert f"paceline logs {result.run}" in page
    assert "never masked" not in page


def test_a_run_killed_at_any_point_has_a_report(file):
    result = play(file, deadline=80)
    path = folder_of(file, result) / "journal.msgpack"
    entries = Journal(path).entries()
    path.unlink()
    journal = Journal(path)
    for entry in entries[:-1]:
        journal.append(entry)
        assert "Failed after" in render(report(file, result))


def test_with_no_times_no_plan_is_made_up(tmp_path):
    file = pipeline_file(tmp_path, chain("a", "b"), average=None, worst=None)
    pipeline = paceline.load(file)
    foreseen = report_of_plan(pipeline, plan(pipeline, deadline=80), now=None, state=None, only=())
    assert "cannot be foreseen" in render(foreseen)
    found = report(file, play(file, deadline=80))
    assert found.planned_end is None
    assert "no times were known for a, b" in render(found)


def test_the_commands(file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(file.parent)
    assert command("report") == 2
    assert command("plan", file, "--deadline", 200, "--html", "plan.html") == 0
    assert "Expected to end 106.5s early" in Path("plan.html").read_text()
    assert not Path(".paceline").exists()
    run = play(file).run
    capsys.readouterr()
    assert command("report") == 0
    assert "Finished in" in Path(capsys.readouterr().out.strip()).read_text()
    assert command("report", run, "--output", tmp_path / "no" / "page.html") == 2
    assert "No such file or directory" in capsys.readouterr().err


def test_the_graph_runs_left_to_right_with_no_overlap():
    for count in (5, 300):
        parents = [(), *[(0,)] * count, (0, *range(1, count + 1))]
        steps = [Step(str(index), "succeeded", 1, parents=each) for index, each in enumerate(parents)]
        drawing = graph.draw(steps)
        placed = {int(node.step.id): node for node in drawing.nodes}
        assert len({(node.x, node.y) for node in drawing.nodes}) == len(steps)
        assert len(drawing.edges) == 2 * count + 1
        for index, node in placed.items():
            assert all(placed[parent].x + drawing.node_width < node.x for parent in parents[index])
            assert node.x + drawing.node_width <= drawing.width
            assert node.y + drawing.node_height <= drawing.height


def test_the_first_formats_open(tmp_path):
    for name in ("outline", "log-ends"):
        shutil.copy(SAMPLES / f"{name}-1.msgpack", tmp_path / f"{name}.msgpack")
    assert list(read_log_ends(tmp_path).values()) == ["done", "done"]
    outline = read_outline(tmp_path)
    assert outline.settings["train"] == ("2", "10", "25", "50", "100")
    trace = forecast.at_average_times(replace(outline.workload, deadline=200.0))
    assert [(span.application, span.level, span.end) for span in trace.spans] == [
        ("clean", 5, 47.5),
        ("train", 5, 70.0),
    ]
    stored = unpack((tmp_path / "outline.msgpack").read_bytes())
    (tmp_path / "outline.msgpack").write_bytes(pack(stored | {"workload": {"tasks": [{}]}}))
    assert read_outline(tmp_path) is None


def test_a_run_that_reuses_everything_has_a_report(tmp_path):
    file = pipeline_file(tmp_path, chain("a", "b", "c"), reuse=True)
    play(file)
    found = report(file, play(file, deadline=80))
    assert ([each.action for each in found.decisions], found.quality) == (["reused"] * 3, 1.0)
    assert "No application was started" in render(found)


def test_a_run_that_is_going_has_a_report(file):
    pages = []

    def look(record):
        if isinstance(record, AttemptStarted):
            state = file.parent / ".paceline"
            pages.append(render(report_of_run(state, find_run(state, None))))

    play(file, listener=look)
    assert [("Still running" in page, page.count('class="bar running"')) for page in pages] == [(True, 1)] * 3


def test_a_huge_error_does_not_make_a_huge_page(file):
    page = render(report(file, play(file, fails={"a": "begins" + "x" * 10**6 + "ends"})))
    assert "beginsx" in page and "xends" in page and len(page) < 10**5

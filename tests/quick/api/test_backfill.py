"""A backfill leaves what a loop of runs leaves. The real run loop and store work on the fake back end."""

import json
import os
import shutil
from dataclasses import replace
from datetime import date
from random import Random

import pytest
from fake_nights import DAYS, Nights, append, files_in, update

import paceline
from paceline.api.planning.plan import plan
from paceline.cli.commands.runs import _logged_attempts
from paceline.controller import forecast
from paceline.report.page import render
from paceline.report.recorded import report_of_run
from paceline.store.packing import write_document
from paceline.store.reuse.results import result_path, results_by_key


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def random_steps(random):
    steps, ports, folders = {}, [], []
    for name in "abcd"[: random.randint(2, 4)]:
        own = f"out/{name}"
        output = random.choice(
            [f"{own}/{{day}}", f"{own}/{{day}}", own, update(own), append(own), f"mem:{name}"]
        )
        inputs = [*random.sample(ports, min(len(ports), random.choice([0, 1, 1, 2]))), "in/{day}"]
        after = []
        if folders and random.random() < 0.4:
            writer, folder = random.choice(folders)
            inputs, after = [*inputs, folder], [writer]
        if output == f"{own}/{{day}}":
            folders.append((name, own))
        steps[name] = (inputs, [output], after)
        ports.append(f"#{name}.o1")
    steps["last"] = (ports, ["out/last/{day}"])
    return steps


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 100))]
)
def test_a_backfill_leaves_what_a_loop_of_runs_leaves_and_then_has_nothing_to_do(tmp_path, seed):
    steps = random_steps(Random(seed))
    loop, together = (Nights(tmp_path / name, steps, seed=seed) for name in ("loop", "together"))
    for nights in (loop, together):
        for name in steps:
            (nights.folder / "out" / name).mkdir(parents=True)
    assert all(loop.run(day).status == "succeeded" for day in DAYS)
    assert together.backfill().status == "succeeded"
    assert files_in(together.folder / "out") == files_in(loop.folder / "out")
    again = together.backfill()
    assert (together.ran, again.warnings, {day.status for day in again.days}) == ([], (), {"reused"})


def test_days_overlap_unless_they_are_asked_to_go_in_order(tmp_path):
    steps = {"a": (["in/{day}"], ["out/a/{day}"]), "b": (["#a.o1"], ["out/b/{day}"])}
    free, ordered = (Nights(tmp_path / name, steps) for name in ("free", "ordered"))
    free.backfill()
    ordered.backfill(in_order=True)
    assert free.most_days_at_once == 3
    assert ordered.ran == [f"{name}@{day}" for day in "1234" for name in "ab"]


LAKE = {
    "tables": ([], [update("out/ddl")]),
    "bronze": (["in/{day}"], [append("out/bronze")], ["tables"]),
    "silver": (["#bronze.o1"], [update("out/silver")]),
    "notify": ([], [], ["silver"]),
}


@pytest.mark.parametrize("carry_on", [Nights.backfill, Nights.resume])
def test_a_bad_day_stops_no_other_and_is_all_that_is_done_again(tmp_path, carry_on):
    nights = Nights(tmp_path, LAKE, undated=["tables"])
    nights.bad = {("silver", DAYS[1])}
    result = nights.backfill()
    assert result.status == "failed" and nights.ran.count("tables@1") == 1 and "tables@2" not in nights.ran
    assert [day.status for day in result.days] == ["succeeded", "failed", "succeeded", "succeeded"]
    assert result.days[1].applications == {"bronze": "succeeded", "silver": "failed", "notify": "skipped"}
    assert (
        'class="tag failed"' in render(report_of_run(tmp_path / ".paceline", result.run)).split("</table>")[0]
    )
    assert [day.status for day in plan(nights.days()).days] == ["reuse", "run", "reuse", "reuse"]
    nights.bad = set()
    mended = carry_on(nights)
    assert (mended.status, nights.ran) == ("succeeded", ["silver@2", "notify@2"])
    assert "shares data with 2 later days already done" in mended.warnings[0]
    assert "That appends again" in mended.warnings[0]
    assert len(files_in(tmp_path / "out/bronze")) == 4


def test_a_day_with_no_input_fails_alone(tmp_path):
    nights = Nights(tmp_path, LAKE)
    (tmp_path / "in" / DAYS[2]).rename(tmp_path / "late")
    result = nights.backfill()
    assert [day.status for day in result.days] == ["succeeded", "succeeded", "failed", "succeeded"]
    assert f"there is no input at {tmp_path}/in/{DAYS[2]}" in result.to_dict()["applications"][9]["error"]
    (tmp_path / "late").rename(tmp_path / "in" / DAYS[2])
    assert nights.backfill().status == "succeeded" and nights.ran == ["bronze@3", "silver@3", "notify@3"]


def test_no_day_is_appended_twice_by_nights_and_backfills_in_turn(tmp_path):
    nights = Nights(tmp_path, {"load": (["in/{day}"], [append("out/rows")])})
    nights.run(DAYS[1])
    nights.write("step.py", "# edited")
    result = nights.backfill()
    assert nights.ran == ["load@1", "load@3", "load@4"]
    assert "has appended its rows already and does not run again, although script" in result.warnings[0]
    nights.run(DAYS[3])
    assert nights.ran == [] and len(files_in(tmp_path / "out/rows")) == 4


def test_the_same_arguments_on_another_day_are_not_taken_for_that_day(tmp_path):
    steps = {"stage": (["in/{day}"], ["out/stage"]), "load": (["#stage.o1"], [append("out/rows")])}
    nights = Nights(tmp_path, steps, undated=["load"])
    nights.run(DAYS[3])
    nights.backfill(DAYS[:1])
    assert nights.ran == ["stage@1", "load@1"]


def test_a_place_that_every_day_replaces_is_made_again_for_its_reader_and_ends_as_the_last_days(tmp_path):
    steps = {"stage": (["in/{day}"], ["out/stage"]), "load": (["#stage.o1"], [append("out/rows")])}
    clean, mended = (Nights(tmp_path / name, steps) for name in ("clean", "mended"))
    clean.backfill()
    mended.bad = {("load", DAYS[1])}
    mended.backfill()
    mended.bad = set()
    assert not any("shares data" in each for each in mended.backfill().warnings)
    assert mended.ran == ["stage@2", "load@2", "stage@4"]
    expected, found = (files_in(each.folder / "out") for each in (clean, mended))
    assert (
        sorted(found.values()) == sorted(expected.values())
        and found["stage/part-0"] == expected["stage/part-0"]
    )
    with pytest.raises(paceline.PipelineError, match="it reads what stage replaces for each day"):
        mended.backfill(only=["load"])


def test_a_day_that_reads_yesterdays_output_needs_it(tmp_path):
    nights = Nights(tmp_path, {"total": (["in/{day}", "out/{day-1d}"], ["out/{day}"])})
    nights.write("out/2025-12-31/part-0", "0")
    nights.bad = {("total", DAYS[2])}
    assert [day.status for day in nights.backfill().days] == ["succeeded", "succeeded", "failed", "skipped"]
    nights.bad = set()
    nights.write(f"in/{DAYS[1]}/rows", "corrected")
    assert nights.backfill().status == "succeeded" and nights.ran == ["total@2", "total@3", "total@4"]


def test_one_deadline_covers_all_days_and_the_files_own_is_left_out(tmp_path):
    nights = Nights(tmp_path, {"a": (["in/{day}"], ["out/{day}"])}, deadline="{day+1d}T06:00")
    assert nights.backfill(DAYS[:2]).deadline is None
    assert nights.days().settings.deadline is None
    result = nights.backfill(deadline=600)
    assert (result.deadline, result.met) == (600, True)
    assert not any("no times" in warning for warning in result.warnings)  # the first days taught the rest


@pytest.mark.parametrize("deadline", [None, 200])
def test_the_plan_of_a_long_backfill_is_near_to_what_the_controller_does(tmp_path, monkeypatch, deadline):
    steps = {"a": ([], [update("out/a")]), "b": (["#a.o1"], ["out/b/{day}"])}
    levels = {"levels": [1, 2], "average": [4, 9], "worst": [5, 12], "env": {"LEVEL": "{quality}"}}
    days = Nights(tmp_path, steps, defaults=levels).days("2026-01-01..2026-01-12")
    played = plan(days, deadline=deadline)
    monkeypatch.setattr(forecast, "LARGEST_PLAYED", 0)
    foretold = plan(days, deadline=deadline)
    assert foretold.elapsed == pytest.approx(played.elapsed, rel=0.05)
    assert foretold.days == played.days and any("estimates" in each for each in foretold.warnings) == bool(
        deadline
    )


def staged_load(folder, port="mem:stage", **keys):
    """`load` has the same arguments every day."""
    steps = {"stage": (["in/{day}"], [port]), "load": (["#stage.o1"], [append("out/rows")])}
    return Nights(folder, steps, undated=["load"], **keys)


def rows_in(nights):
    return len(files_in(nights.folder / "out/rows"))


@pytest.mark.parametrize("port", ["mem:stage", "out/stage"])
def test_an_append_that_never_names_the_day_is_done_once_whatever_the_range(tmp_path, port):
    nights = staged_load(tmp_path, port)
    nights.run(DAYS[0])
    nights.run(DAYS[1])
    for days, rows in ((DAYS[2:3], 3), (DAYS, 4), (DAYS[1:2], 4), (DAYS[:2], 4)):
        assert (nights.backfill(days).status, rows_in(nights)) == ("succeeded", rows)


@pytest.mark.parametrize("port", ["mem:stage", "out/stage"])
def test_a_run_of_the_last_day_finds_it_done(tmp_path, port):
    nights = staged_load(tmp_path, port)
    nights.backfill(DAYS[:2])
    nights.run(DAYS[1])
    assert nights.ran == []
    nights.run(DAYS[2])
    nights.backfill(DAYS[:3])
    nights.run(DAYS[2])
    assert rows_in(nights) == 3


@pytest.mark.parametrize("port", ["mem:stage", "out/stage"])
def test_a_run_of_an_earlier_day_warns_that_it_appends_again(tmp_path, port):
    nights = staged_load(tmp_path, port)
    run = nights.backfill(DAYS[:2]).run
    assert not nights.run(DAYS[2]).warnings
    (warning,) = nights.run(DAYS[0]).warnings
    assert f"although the backfill in run {run} did so with the same parameters" in warning


def test_days_that_count_as_appended_to_a_table_are_warned_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nights = Nights(tmp_path, {"load": (["in/{day}"], [append("table:rows")])})
    assert not nights.backfill(DAYS[:2]).warnings
    (warning,) = nights.backfill().warnings
    assert nights.ran == ["load@3", "load@4"]
    assert "cannot look into. The same goes for 1 other day. If those rows are gone" in warning


def test_another_parameter_is_another_load_of_the_same_days(tmp_path):
    keys = {"stage": {"env": {"REGION": "{region}"}}}
    nights = staged_load(tmp_path, parameters={"day": None, "region": "eu", "owner": "ann"}, keys=keys)
    for nights.parameters, rows in (({}, 2), ({"region": "us"}, 4), ({}, 4), ({"owner": "bo"}, 4)):
        nights.backfill(DAYS[:2])
        assert rows_in(nights) == rows


def test_neither_a_later_today_nor_a_new_argument_appends_a_day_again(tmp_path):
    def project(**env):
        keys = {"load": {"env": {"ON": "{today}", "STAMP": "{stamp}", **env}}}
        steps = {"load": (["in/{day}"], [append("out/rows")])}
        return Nights(tmp_path, steps, keys=keys, parameters={"day": None, "stamp": "{today:%Y%m%d}"})

    project().backfill(DAYS[:2])
    nights = project(STRICT="1")
    nights.today = date(2031, 5, 6)
    assert "has appended its rows already" in nights.backfill().warnings[0]
    assert nights.ran == ["load@3", "load@4"]


def test_an_append_is_kept_though_a_night_has_replaced_its_other_output(tmp_path):
    nights = Nights(tmp_path, {"load": (["in/{day}"], [append("out/rows"), "out/rejects"])})
    nights.backfill(DAYS[:2])
    nights.run(DAYS[2])
    nights.backfill(DAYS[:2])
    assert nights.ran == []


def test_a_day_whose_rows_are_gone_is_appended_again(tmp_path):
    nights = staged_load(tmp_path)
    nights.backfill(DAYS[:2])
    shutil.rmtree(tmp_path / "out/rows")
    nights.backfill(DAYS[:2])
    assert rows_in(nights) == 2


def test_the_last_day_does_not_read_what_a_later_night_left_in_a_table(tmp_path):
    nights = staged_load(tmp_path, {"path": "table:stage", "write": "replace"})
    assert nights.days().by_id[f"load@{DAYS[3]}"].day.overwritten_producers == (f"stage@{DAYS[3]}",)


def test_a_step_that_always_runs_is_repeated_for_the_mended_day_alone(tmp_path):
    steps = {"a": (["in/{day}"], ["out/{day}"]), "tidy": ([], [], ["a"])}
    nights = Nights(tmp_path, steps, keys={"tidy": {"always": True}})
    nights.bad = {("a", DAYS[1])}
    nights.backfill()
    assert "tidy@2" in nights.ran
    nights.bad = set()
    nights.backfill()
    assert nights.ran == ["a@2", "tidy@2"]


def test_a_day_with_nothing_to_do_does_not_pass_for_the_days_that_read_it(tmp_path):
    steps = {"total": (["in/{day}", "out/{day-1d}"], ["out/{day}"])}
    nights = Nights(tmp_path, steps, keys={"total": {"skip-on-exit-code": 99}})
    nights.write("out/2025-12-31/part-0", "0")
    nights.idle = {("total", DAYS[1])}
    assert [day.status for day in nights.backfill().days] == ["succeeded", "skipped", "failed", "failed"]
    nights.idle = set()
    assert nights.backfill().status == "succeeded"
    nights.write(f"in/{DAYS[2]}/rows", "corrected")
    nights.backfill()
    assert nights.ran == ["total@3", "total@4"]


@pytest.mark.parametrize("wait", [True, "2h"])
@pytest.mark.parametrize("carry_on", [Nights.backfill, Nights.resume])
def test_a_backfill_waits_for_no_input_that_never_came_or_was_archived(tmp_path, wait, carry_on):
    late = {"path": "in/{day}", "wait": wait, "marker": "rows"}
    nights = Nights(tmp_path, {"load": ([late], [append("out/rows")]), "copy": ([late], ["out/{day}"])})
    (tmp_path / "in" / DAYS[1]).rename(tmp_path / "late")
    result = nights.backfill()
    assert [day.status for day in result.days] == ["succeeded", "failed", "succeeded", "succeeded"]
    assert "is not there, and a backfill does not wait" in json.dumps(result.to_dict())
    assert result.elapsed < 100
    (tmp_path / "late").rename(tmp_path / "in" / DAYS[1])
    shutil.rmtree(tmp_path / "in" / DAYS[0])
    assert (carry_on(nights).status, sorted(nights.ran)) == ("succeeded", ["copy@2", "load@2"])


def test_an_append_that_lacked_its_input_can_be_resumed(tmp_path):
    nights = Nights(tmp_path, {"load": (["in/{day}"], [append("out/rows")])})
    (tmp_path / "in" / DAYS[1]).rename(tmp_path / "late")
    nights.backfill()
    (tmp_path / "late").rename(tmp_path / "in" / DAYS[1])
    assert (nights.resume().status, nights.ran) == ("succeeded", ["load@2"])


def test_clean_keeps_what_the_latest_backfill_reused(tmp_path):
    steps = {"a": (["in/{day}"], ["out/a/{day}"]), "b": (["#a.o1"], ["out/latest"])}
    nights = Nights(tmp_path, steps)
    nights.backfill()
    nights.backfill()
    paceline.clean(keep=1, state=tmp_path / ".paceline")
    nights.backfill()
    assert nights.ran == []


def test_an_append_that_was_cut_short_is_warned_of_and_its_logs_go_by_the_plain_id(tmp_path):
    nights = Nights(tmp_path, {"load": (["in/{day}"], [append("out/rows")])})
    nights.bad = {("load", DAYS[1])}
    run = nights.backfill(DAYS[:2]).run
    assert len(_logged_attempts(tmp_path / ".paceline", None, "load")[1]) == 2
    with pytest.raises(paceline.PipelineError, match="give the same `paceline backfill` again"):
        nights.resume()
    nights.bad = set()
    assert f"load@{DAYS[1]} did not finish in run {run}" in nights.backfill(DAYS[:2]).warnings[0]


def test_copies_of_a_for_each_append_each_day_once_as_their_list_grows(tmp_path):
    def project(*shops):
        steps = {"load": (["in/{day}"], [append("out/rows")]), "count": (["#load.*.o1"], ["out/n/{day}"])}
        return Nights(tmp_path, steps, keys={"load": {"for-each": list(shops), "env": {"SHOP": "{item}"}}})

    project("b", "c").backfill(DAYS[:2])
    nights = project("a", "b", "c")
    assert (nights.backfill(DAYS[:2]).status, rows_in(nights)) == ("succeeded", 6)
    assert {"count@1", "count@2"} < set(nights.ran)


def test_optional_days_that_the_deadline_dropped_are_done_the_next_time(tmp_path):
    steps = {"a": (["in/{day}"], ["out/a/{day}"]), "b": (["#a.o1", "out/b/{day-1d}"], ["out/b/{day}"])}
    keys = {"a": {"average": [3], "worst": [3]}, "b": {"optional": True, "average": [90], "worst": [90]}}
    nights = Nights(tmp_path, steps, keys=keys)
    nights.write("out/b/2025-12-31/part-0", "0")
    assert nights.backfill(DAYS[:2], deadline=60).met and sorted(nights.ran) == ["a@1", "a@2"]
    assert (nights.backfill(DAYS[:2]).status, nights.ran) == ("succeeded", ["b@1", "b@2"])


@pytest.mark.parametrize("days", [DAYS[:1], DAYS[:2]])
def test_a_day_that_the_first_release_appended_is_not_appended_again(tmp_path, days):
    steps = {"stage": (["in/{day}"], ["mem:stage"]), "load": (["#stage.o1"], [append("out/rows")])}
    nights, state = Nights(tmp_path, steps), tmp_path / ".paceline"
    nights.run(DAYS[0])
    nights.run(DAYS[3])
    for key, result in list(results_by_key(state)):
        write_document(replace(result, parameters={}, lineage="", origin=""), result_path(state, key))
    assert (nights.backfill(days).status, rows_in(nights)) == ("succeeded", len(days) + 1)

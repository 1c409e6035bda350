"""A deadline on an application: the report soon, and the rest later or at any time."""

from dataclasses import replace
from random import Random

import pytest
from controller_support import app, fed, levels, play, statuses, workload

from paceline.controller.distribution import Distribution
from paceline.controller.forecast import promised_deadlines
from paceline.controller.progress.earlier import watching
from paceline.controller.simulation import assumed, simulate

POLICIES = ["best", "safe", "simple", "mixed"]


def night(due, deadline=None, policy="best", slots=1, settings=None, **report):
    applications = [
        app("archive", [10, 50, 100]),
        app("train", [10, 20, 40], interruptible=True),
        app("report", [5], after=["train"], **report),
        app("mail", [1], after=["report"]),
    ]
    return workload(applications, deadline, policy, slots, settings, deadlines={"report": due})


def misses(trace):
    return [(round(at), each.applications) for at, each in trace.warnings if each.kind == "likely-miss"]


def measured(load):
    def spread(option):
        times = Distribution((0.8 * option.average, 1.2 * option.average, 3 * option.average), (0, 0.998, 1))
        return replace(option, worst=3 * option.average, distribution=times)

    return replace(
        load, tasks=tuple(replace(task, options=tuple(map(spread, task.options))) for task in load.tasks)
    )


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("slots", [1, 2])
@pytest.mark.parametrize("deadline", [None, 200])
@pytest.mark.parametrize(("due", "level"), [(15, 1), (25, 2), (45, 3)])
def test_only_what_leads_to_the_deadline_is_lowered(due, level, deadline, slots, policy):
    trace = play(night(due, deadline, policy, slots))
    assert (levels(trace)["train"], levels(trace)["archive"]) == (level, 3)
    assert trace.delivered["report"] <= due and not trace.warnings
    assert (
        f"at worst report can still end at {due}s, within its deadline of {due}s"
        in trace.settled["train"].reason
    )


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("deadline", [None, 200])
def test_a_lost_deadline_is_served_first_and_costs_the_others_nothing(policy, deadline):
    trace = play(night(8, deadline, policy))
    assert trace.delivered["report"] == 15 and levels(trace)["archive"] == 3
    assert misses(trace) == [(0, ("report",))]
    assert "the deadline of 8s for report cannot be promised" in trace.warnings[0][1].message


def test_an_application_keeps_its_promise_where_the_run_has_none():
    applications = [app("long", [50]), app("head", [1]), *(app(name, [5], after=["head"]) for name in "ab")]
    load = workload(applications, 20, deadlines={"a": 6, "b": 6})
    assert promised_deadlines(load) == {None: False, "a": True, "b": True}
    trace = play(load)
    assert (trace.delivered["a"], trace.delivered["b"], misses(trace)) == (6, 6, [(0, ())])


@pytest.mark.parametrize("seed", range(10))
def test_on_one_slot_any_deadlines_that_can_be_met_are_promised(seed):
    random = Random(seed)
    applications = [app(f"a{i}", [random.randint(1, 9)]) for i in range(12)]
    clock, due = 0, {}
    for each in random.sample(applications, 12):
        due[each.id] = clock = clock + each.worst[0]
    assert all(promised_deadlines(workload(applications, slots=1, deadlines=due)).values())


@pytest.mark.parametrize("slots", [1, 2])
@pytest.mark.parametrize("deadline", [None, 400])
def test_measured_times_are_held_to_the_risk_and_not_to_their_worst(slots, deadline):
    load = night(34, deadline, slots=slots)
    load = measured(replace(load, tasks=tuple(replace(each, interruptible=False) for each in load.tasks)))
    trace = play(load)
    assert (levels(trace)["train"], levels(trace)["archive"], trace.delivered["report"]) == (2, 3, 25)


@pytest.mark.parametrize("times", [measured, lambda load: load])
@pytest.mark.parametrize("deadline", [None, 30, 400])
def test_a_slow_step_is_restarted_lower_to_save_an_applications_deadline(times, deadline):
    load = watching(times(night(75, deadline and deadline + 60)), lambda *_: True)
    trace = simulate(load, lambda *key: 400 if key == ("train", 3) else assumed(load, worst=False)(*key))
    assert [span.killed for span in trace.spans if span.application == "train"][-1] is False
    assert trace.delivered["report"] <= 75


def test_a_miss_is_warned_of_once_and_before_it_happens():
    trace = play(night(18, 200), {"train": [30, 60, 90]})
    ((at, names),) = misses(trace)
    assert 10 < at < 15 and names == ("report",) and levels(trace)["archive"] == 3


@pytest.mark.parametrize("slow", ["train", "report"])
def test_under_stop_only_the_late_application_and_its_readers_are_stopped(slow):
    trace = play(night(18, 200, settings={"on_miss": "stop"}), {slow: [30, 60, 90]})
    assert statuses(trace) == {
        "archive": "succeeded",
        "train": "succeeded",
        "report": "cancelled",
        "mail": "skipped",
    }
    assert (trace.finish.status, trace.finish.reason) == ("cancelled", "deadline")
    assert trace.settled["report"].reason == "it reached the deadline of 18s for report"


def test_under_stop_a_run_that_cannot_promise_one_is_refused():
    trace = play(night(8, settings={"on_miss": "stop"}))
    assert trace.finish.status == "refused" and "8s for report" in trace.finish.reason and not trace.spans


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(("due", "status"), [(8, "skipped"), (15, "succeeded")])
def test_optional_work_runs_in_time_or_not_at_all(policy, due, status):
    applications = [app("rest", [9]), app("train", [10]), app("report", [5], after=["train"], optional=True)]
    trace = play(workload(applications, None, policy, 1, deadlines={"report": due}))
    assert statuses(trace)["report"] == status and not misses(trace)
    assert trace.delivered.get("report", 0) <= due


def test_rounds_stop_for_the_deadline_and_have_no_limit_where_none_bears_on_them():
    applications = [
        app("tune", [2], elastic=True),
        app("report", [5], after=["tune"]),
        app("free", [3], elastic=True),
    ]
    trace = play(workload(applications, deadlines={"report": 60}), {"free": [3]})
    assert trace.delivered == pytest.approx({"free": 3, "tune": 55, "report": 60}, abs=0.01)


@pytest.mark.parametrize("deadline", [None, 5000])
@pytest.mark.parametrize("repeatable", [True, False])
def test_a_first_run_delivers_before_other_untimed_work_and_improves_only_in_time(deadline, repeatable):
    applications = [
        fed("archive", levels=3, repeatable=True),
        fed("train", levels=3, repeatable=True),
        fed("report", levels=1, reads=["train.o1"], repeatable=repeatable),
    ]
    seconds = {"archive": [200, 300, 400], "train": [10, 20, 40], "report": [5]}
    trace = simulate(
        workload(applications, deadline, slots=1, deadlines={"report": 100}),
        lambda name, level: seconds[name][level - 1],
    )
    assert trace.delivered["report"] == 15 and levels(trace) == {"archive": 3, "train": 1, "report": 1}


def test_what_is_due_sooner_is_improved_first():
    applications = [fed(name, levels=3, repeatable=True) for name in ("archive", "report")]
    trace = simulate(
        workload(applications, 5000, slots=1, deadlines={"report": 100}), lambda _, level: 10 * level
    )
    assert [each.publish for _, each in trace.passes[1::2]] == [("report",), ("archive",)]
    assert levels(trace) == {"archive": 3, "report": 3}

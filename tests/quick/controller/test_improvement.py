"""Improvements on random graphs, and on the nights of a pipeline that starts with no history."""

from collections import Counter
from dataclasses import replace
from random import Random
from statistics import fmean

import pytest
from controller_support import fed, with_deadlines, with_stale_results, workload
from learning_runs import CHAIN, LEVELS, Nights

from paceline.controller.forecast import promised_deadlines, shortest_promise
from paceline.controller.simulation import assumed, simulate


def random_graph(random):
    applications = []
    for index in range(random.randint(2, 7)):
        average = sorted(random.uniform(1, 20) for _ in range(random.choice([1, 3, 3])))
        worst = [seconds * random.uniform(1, 1 + 2 * level) for level, seconds in enumerate(average, 1)]
        keys = {
            "reads": [f"{each.id}.o1" for each in applications if random.random() < 0.4],
            "after": [each.id for each in applications if random.random() < 0.05],
            "locks": ("shared",) * (random.random() < 0.2),
            "repeatable": random.random() < 0.7,
            "kind": random.choice(["path", "path", "memory"]),
        }
        applications.append(fed(f"a{index}", average, worst, **keys))
    load = workload(applications, 0.0, slots=random.randint(1, 3))
    return replace(
        load, deadline=shortest_promise(load) * random.uniform(1, 2.5), restart=random.choice([0, 1])
    )


def check_a_run(seed, deadlines=False):
    """Tells how many improvements were published, and how many abandoned."""
    random = Random(seed)
    load = random_graph(random)
    load = with_deadlines(random, load) if deadlines else load
    promises = promised_deadlines(load) if deadlines else {None: True}
    tasks, ran = {task.id: task for task in load.tasks}, Counter()

    def seconds(name, level):
        """Within its worst time in the first pass, and anything at all in an improvement."""
        ran[name] += 1
        option = tasks[name].option_at(level)
        usual = random.choice([option.average / 2, option.average, option.worst])
        return usual * (random.choice([1, 1, 50]) if ran[name] > 1 else 1)

    trace = simulate(load, seconds)
    assert trace.finish.status == "succeeded" and (
        trace.elapsed <= load.deadline + 1e-6 or not promises[None]
    )
    for name, deadline in ((task.id, task.deadline) for task in load.tasks if task.deadline):
        assert trace.delivered[name] <= deadline + 1e-6 or not promises[name], seed
        assert all(at <= deadline for at, each in trace.passes[1::2] if name in each.publish), seed
    standing = trace.standing
    for task in load.tasks:
        levels = [span.level for span in trace.spans if span.application == task.id and not span.provisional]
        assert levels == sorted(levels) and levels[-1] == trace.settled[task.id].level
        assert task.repeatable or ran[task.id] == 1
        for parent in (load.tasks[each] for each in task.parents):
            assert standing[parent.id].end <= standing[task.id].start, "it rests on an earlier result"
    return Counter(bool(each.publish) for _, each in trace.passes[1::2])


def test_an_improvement_keeps_the_promise_and_repeats_no_effect():
    passes = sum(map(check_a_run, range(120)), Counter())
    assert passes[True] > 10 and passes[False] > 10


def test_an_improvement_makes_no_due_output_late_and_replaces_none_after_its_deadline():
    passes = sum((check_a_run(seed, deadlines=True) for seed in range(80)), Counter())
    assert passes[True] > 3 and passes[False] > 3


@pytest.mark.slow
def test_so_it_does_on_three_thousand_graphs():
    assert sum(map(check_a_run, range(3000)), Counter()).total() > 1000


def test_a_refresh_keeps_the_promise_and_leaves_nothing_that_rests_on_the_stale_result():
    refreshed = 0
    for random in map(Random, range(40)):
        load = with_stale_results(random, random_graph(random))
        load = replace(load, deadline=shortest_promise(load) + random.uniform(0, 40))
        trace = simulate(load, assumed(load, worst=False))
        assert trace.finish.status == "succeeded" and trace.elapsed <= load.deadline + 1e-6
        made = {span.application: span for span in trace.spans if not (span.provisional or span.refill)}
        for task in (each for each in load.tasks if not trace.settled[each.id].stale):
            for parent in {load.tasks[each].id for each in task.parents} & made.keys():
                assert made[parent].end <= made[task.id].start, "it rests on an earlier result"
        refreshed += any("in place of its stale result" in each.reason for each in trace.settled.values())
    assert refreshed


@pytest.mark.parametrize(("room", "first"), [(0.75, 0.60), (1.3, 0.75), (3, 0.97)])
def test_a_chain_with_no_history_is_good_from_its_first_run(room, first):
    shares = []
    for seed in range(4):
        nights = Nights(CHAIN, seed)
        deadline = nights.length(1) + room * (nights.length(len(LEVELS)) - nights.length(1))
        values, met = zip(*(nights.run(deadline) for _ in range(3)), strict=True)
        assert all(met)
        informed = nights.informed_value(deadline, runs=2)
        shares.append([value / informed for value in values])
    by_run = [fmean(run) for run in zip(*shares, strict=True)]
    assert by_run[0] >= first and by_run[2] >= 0.9


def test_a_pass_is_seldom_lost_to_levels_that_cost_more_than_was_guessed():
    values = []
    for seed in range(100, 130):
        nights = Nights(CHAIN, seed)
        nights.usual = {name: [3 * each - 2 * at[0] for each in at] for name, at in nights.usual.items()}
        value, met = nights.run(nights.length(1) + 1.3 * (nights.length(len(LEVELS)) - nights.length(1)))
        assert met
        values.append(value / len(CHAIN))
    assert fmean(values) > 0.9, values

"""Improves the plan of a small graph by simulated annealing over levels, order and optional work."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from random import Random

from paceline.controller.policies.candidates import Assessor, Candidate
from paceline.controller.policies.sweeps import raised
from paceline.controller.schedule.certificate import arranged
from paceline.controller.schedule.schedules import shifted
from paceline.controller.state.remaining import TOLERANCE, RemainingWork
from paceline.controller.workload import Option

LARGEST = 60
# Counted in tasks placed.
WORK = 9000
STEPS_PER_PAIR = 30
# A second too late costs this many times what a second of work is worth.
PENALTY = 1.5
# Beyond this many tasks there are too few steps for each to wander far.
WANDERING_SIZE = 8


@dataclass(frozen=True)
class _State:
    """`order` and `choices` cover the dropped tasks too, so that those can come back as they were."""

    order: Sequence[int]
    choices: dict[int, Option]
    dropped: frozenset[int]

    @property
    def key(self) -> Hashable:
        return tuple(self.order), tuple([option.level for option in self.choices.values()]), self.dropped


def improve(remaining: RemainingWork, plan: Candidate) -> Candidate:
    size = len(remaining.pending)
    assessor, random = Assessor(remaining), Random(size)
    step_value, second_value = _scales(remaining)
    choices = {task: plan.choices.get(task, remaining.options[task][0]) for task in remaining.pending}
    state = _State(arranged(remaining, plan.by_start()), choices, remaining.optional.difference(plan.choices))
    best, best_merit, score = plan, plan.merit, -math.inf
    steps = min(WORK // size, STEPS_PER_PAIR * size**2)
    heat = 0.4 * step_value * min(1.0, WANDERING_SIZE / size) ** 2
    assessed: dict[Hashable, Candidate] = {}  # a small graph has few states, and each comes up often
    for step in range(steps):
        other = _neighbour(remaining, state, random)
        key = other.key
        trial = assessed.get(key) or assessed.setdefault(key, _assess(assessor, other))
        lateness = trial.lateness * second_value
        trial_score = trial.value - (
            PENALTY * lateness + step_value / 4 if not trial.sound else lateness / 10
        )
        if trial_score >= score + heat * (1 - step / steps) * math.log(1 - random.random()):
            state, score = other, trial_score
            if trial.sound:
                trial = raised(assessor, trial) if step % 8 == 0 else trial
        if (trial.value >= best.value - TOLERANCE or not best.sound) and trial.merit > best_merit:
            best, best_merit = trial, trial.merit
    return raised(assessor, best) if best.sound else best


def _scales(remaining: RemainingWork) -> tuple[float, float]:
    """What a typical change of level is worth, and a typical second of work."""
    gain = seconds = changes = 0.0
    for task in remaining.pending:
        options, droppable = remaining.options[task], task in remaining.optional
        values = [option.value for option in options] + [0.0] * droppable
        times = [option.average for option in options] + [0.0] * droppable
        gain += max(values) - min(values)
        seconds += max(times) - min(times)
        changes += len(values) - 1
    return gain / max(changes, 1), gain / (seconds or 1)


def _assess(assessor: Assessor, state: _State) -> Candidate:
    if not state.dropped:
        return assessor.in_order(state.choices, state.order)
    kept = {task: state.choices[task] for task in assessor.remaining.without(state.dropped).pending}
    return assessor.in_order(kept, [task for task in state.order if task in kept])


def _neighbour(remaining: RemainingWork, state: _State, random: Random) -> _State:
    kind = random.random()
    if kind < 0.4:
        state = _State(shifted(remaining, state.order, random), state.choices, state.dropped)
    if kind > 0.25:
        state = _with_another_level(remaining, state, random)
    if kind > 0.65:
        state = _with_another_level(remaining, state, random)
    return state


def _with_another_level(remaining: RemainingWork, state: _State, random: Random) -> _State:
    task = random.choice(state.order)
    others = [option for option in remaining.options[task] if option is not state.choices[task]]
    if task in remaining.optional and (task in state.dropped or random.randrange(len(others) + 1) == 0):
        return replace(state, dropped=state.dropped ^ {task})
    if not others:
        return state
    return _State(state.order, state.choices | {task: random.choice(others)}, state.dropped)

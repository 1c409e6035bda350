"""An improvement as a workload of its own: the present results count as stored, and times as usual."""

from collections.abc import Collection
from dataclasses import replace

from paceline.controller.improvement import times
from paceline.controller.improvement.candidates import Candidates
from paceline.controller.state.run_state import RunState
from paceline.controller.workload import Option, Task, Workload

# Kept for stopping a late pass, beside `Workload.restart`: a share of the pass's time, and the most seconds.
STOPPING_SHARE, LONGEST_STOPPING = 0.01, 60.0
# A higher level may write more, so this many times the first pass's publishing is kept.
PUBLISHING_MARGIN = 2.0


def improvement_of(
    state: RunState, candidates: Candidates, members: Collection[int], now: float, end: float, caution: float
) -> Workload:
    """It may run the `members`, and is over by `end`. A time is at worst `caution` times its average."""
    whole = state.workload
    assert whole.deadline is not None
    stopping = whole.restart + min(STOPPING_SHARE * (end - now), LONGEST_STOPPING)
    deadline = (
        end - stopping - PUBLISHING_MARGIN * sum(candidates.publishing[task] for task in sorted(members))
    )
    room = (deadline - now) / sum(max(candidates.measured[task].values()) for task in sorted(members))

    # For its messages, which name the deadline that limits it.
    soonest = [at for task, at in state.deadlines.due.items() if task in members or task in state.pending]

    def task_for(index: int, task: Task) -> Task:
        task = replace(task, waits_for=(), awaits="", early_ports={}, learns_with="", sites=())
        task = replace(task, deadline=None, serves=None)
        # The session still holds every memory port that a member reads.
        task = replace(task, memory_parents=(), memory_inputs=(), stale_level=None, unchanged=None)
        if index not in members:
            return replace(task, selected=False, stored=None)
        level, measured = candidates.level(index), candidates.measured[index]
        highest = min(candidates.ceiling(index), times.highest_to_try(task, measured, room))
        watched = {option.level for option in task.options if option.watched}

        def worst(at: int, seconds: float) -> float:
            return caution * times.doubted(task, measured, at, seconds) if caution > 1 else seconds

        options = [
            Option(each, task.values[each - 1], seconds, worst(each, seconds), watched=each in watched)
            for each, seconds in times.averages(task, measured).items()
            if level <= each <= max(highest, level)
        ]
        options.sort(key=lambda option: option.worst)
        return replace(
            task, options=tuple(options), timed=True, stored=level, optional=False, interruptible=True
        )

    return replace(
        whole,
        tasks=tuple(task_for(index, task) for index, task in enumerate(state.tasks)),
        policy="best",
        deadline=deadline,
        bound="deadline" if whole.has_application_deadlines else whole.bound,
        shutdown=whole.shutdown + min([whole.deadline, *soonest]) - deadline,
        on_miss="stop",
        start_up=None,
        upgrade=True,
        improve=False,
        estimator=None,
        sizing=None,
    )

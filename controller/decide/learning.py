"""Within a run, the `for-each` copies and the days still to come learn from those that have succeeded."""

from collections import defaultdict

from paceline.controller.state.run_state import RunState
from paceline.controller.timing import Observation
from paceline.controller.workload_building import with_times


class Learning:
    def __init__(self, state: RunState) -> None:
        self._state = state
        self._estimator = state.workload.estimator if state.workload.paced else None
        self._fresh: defaultdict[str, list[Observation]] = defaultdict(list)
        self._members: defaultdict[str, list[int]] = defaultdict(list)
        for index, task in enumerate(state.tasks):
            if task.learns_with:
                self._members[task.learns_with].append(index)
        # Application-seconds so far in each pool, and their amount when each attempt began.
        self._load: defaultdict[str, float] = defaultdict(float)
        self._last = 0.0
        self._load_before: dict[tuple[int, int], float] = {}

    def advance(self, now: float) -> None:
        """Call before each event is absorbed."""
        if self._estimator:
            state = self._state
            for task in state.running:
                self._load_before.setdefault((task, state.attempts[task]), self._load[state.tasks[task].pool])
            for task in state.running:
                self._load[state.tasks[task].pool] += now - self._last
            self._last = now

    def learn_from(self, task: int, now: float) -> None:
        """Call when its attempt has succeeded, before that is settled."""
        state = self._state
        attempt, entry = state.running[task], state.tasks[task].learns_with
        seconds = now - attempt.began
        if not (self._estimator and entry and seconds > 0) or attempt.early or task in state.refilling:
            return
        load = self._load[state.tasks[task].pool] - self._load_before[task, state.attempts[task]]
        concurrency = max(load / seconds, 1.0)
        level, fresh, cluster = attempt.option.level, self._fresh[entry], state.tasks[task].cluster
        is_new = (
            all((each.level, each.cluster) != (level, cluster) for each in fresh)
            or seconds > attempt.option.worst > 0
        )
        stretch = state.executors.slowness(task, attempt, now) if state.executors else state.stretch(task)
        fresh.append(
            self._estimator.observation(state.tasks[task].id, level, seconds / stretch, concurrency, cluster)
        )
        # A fit takes milliseconds, so it is made again only for news, or for twice as many times.
        if not is_new and len(fresh).bit_count() > 1:
            return
        waiting = list(filter(self._may_be_revised, self._members[entry]))
        for name in state.clusters.names or [""]:
            timings = self._estimator.revised([state.tasks[each].id for each in waiting], fresh, name)
            for each in (each for each in waiting if state.tasks[each].id in timings):
                times = timings[state.tasks[each].id]
                state.tasks[each] = with_times(state.tasks[each], times, state.workload.policy, name)
                state.permit(each, state.tasks[each].options)

    def _may_be_revised(self, task: int) -> bool:
        """Not where only some levels are left open, as for a rerun."""
        state = self._state
        is_free = state.permitted(task) is state.tasks[task].options or not state.tasks[task].timed
        return is_free and task in state.pending and task not in state.refilling

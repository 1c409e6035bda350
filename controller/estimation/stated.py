"""Times that the pipeline file states: `average` and `worst`, or `samples`."""

from collections.abc import Sequence

from paceline.controller.timing import Timing
from paceline.dsl.pipeline import Application

_WORST_OVER_AVERAGE = 1.5
"""Near what four samples of the typical scatter would give."""


def stated_timings(
    applications: Sequence[Application], margin: float
) -> dict[str, tuple[Timing, ...] | None]:
    """None for an application for which the file states no time."""
    timings = {each.id: _given(each) for each in applications}
    if sampled := [each for each in applications if not timings[each.id] and any(each.samples or ())]:
        # Imported late: a pipeline that needs no model does not wait for numpy.
        from paceline.controller.estimation.sampled import sampled_timings

        timings.update(sampled_timings(sampled, margin))
    return timings


def _given(application: Application) -> tuple[Timing, ...] | None:
    average, worst = application.average, application.worst
    if average is not None and worst is not None:
        return tuple(Timing(*pair, "given in the file") for pair in zip(average, worst, strict=True))
    if average is not None:
        source = f"average given in the file; worst taken as {_WORST_OVER_AVERAGE} times that"
        return tuple(Timing(time, time * _WORST_OVER_AVERAGE, source) for time in average)
    if worst is not None:
        source = f"worst given in the file; average taken as that over {_WORST_OVER_AVERAGE}"
        return tuple(Timing(time / _WORST_OVER_AVERAGE, time, source) for time in worst)
    return None

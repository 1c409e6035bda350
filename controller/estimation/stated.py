"""Times that the pipeline file states: `average` and `worst`, or `samples`."""

from paceline.controller.timing import Timing
from paceline.dsl.pipeline import Application

_WORST_OVER_AVERAGE = 1.5
"""Near what four samples of the typical scatter would give."""


def stated_timings(application: Application, margin: float) -> tuple[Timing, ...] | None:
    """None if the file states no time for the application."""
    average, worst = application.average, application.worst
    if average is not None and worst is not None:
        return tuple(Timing(*pair, "given in the file") for pair in zip(average, worst, strict=True))
    if average is not None:
        source = f"average given in the file; worst taken as {_WORST_OVER_AVERAGE} times that"
        return tuple(Timing(time, time * _WORST_OVER_AVERAGE, source) for time in average)
    if worst is not None:
        source = f"worst given in the file; average taken as that over {_WORST_OVER_AVERAGE}"
        return tuple(Timing(time / _WORST_OVER_AVERAGE, time, source) for time in worst)
    if not any(application.samples or ()):
        return None
    # Imported late: a pipeline that needs no model does not wait for numpy.
    from paceline.controller.estimation.sampled import sampled_timings

    return sampled_timings(application, margin)

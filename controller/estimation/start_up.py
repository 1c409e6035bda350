"""How long it will take before the first application can start."""

from dataclasses import replace
from statistics import fmean

from paceline.controller.estimation.scatter import DEFAULT_MARGIN, limits
from paceline.controller.timing import History, Timing
from paceline.wording import counted

_ASSUMED_COLD = Timing(25.0, 40.0, "assumed: no start-up measured yet")
_ASSUMED_WARM = Timing(4.0, 10.0, "assumed: no warm start-up measured yet")
_RAY_ALONE = Timing(5.0, 12.0, "assumed: Ray alone, since nothing that runs needs the Spark session")
_RECENT = 10
_HALF_LIFE = 4


def estimate_start_up(history: History, warm: bool, cluster: str = "") -> Timing:
    """From the latest start-ups of the same kind: into a running session if `warm`, else from nothing."""
    alike = (each for each in history.start_ups if (each.warm, each.cluster) == (warm, cluster))
    times = [start_up.seconds for start_up in alike][-_RECENT:]
    if not times:
        return _ASSUMED_WARM if warm else _ASSUMED_COLD
    weights = [0.5 ** (age / _HALF_LIFE) for age in reversed(range(len(times)))]
    return Timing(
        average=fmean(times, weights),
        worst=limits([times])[0] * (1 + DEFAULT_MARGIN),
        source=f"history: {counted(len(times), 'start-up')}",
        spread=tuple(sorted(times)),
    )


def without_session(start_up: Timing) -> Timing:
    """For a run that starts no Spark session. It never takes longer than one that does."""
    if start_up.average <= _RAY_ALONE.average:
        return start_up
    return replace(_RAY_ALONE, worst=min(_RAY_ALONE.worst, start_up.worst))

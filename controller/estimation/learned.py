"""Times learned from an application's history."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean

from paceline.controller.estimation.belief import measured_timing
from paceline.controller.estimation.evidence import Evidence, Measurement
from paceline.controller.estimation.model import Forecast, forecast, to_seconds
from paceline.controller.estimation.overlap import Overlap
from paceline.controller.estimation.points import Point
from paceline.controller.estimation.spread.mixture import WORST_SHARE, Mode, distribution_of, with_slow_runs
from paceline.controller.estimation.spread.modes import allowing_for_change, slow_chances, usual_ceilings
from paceline.controller.timing import Timing
from paceline.wording import counted

_BEYOND_THE_KILL = math.log(1.25)
"""An attempt that outlasted its forecast and was killed is taken to have needed a quarter more."""

_RECENT_RUNS = 5
_FADING_HALF_LIFE = 5
"""A slow run bounds the worst time in full while recent. Then it fades, so that its level is tried again."""

_ALONE = 1.05
"""A mean concurrency up to this is an accident of hand-over, or of rounding."""

_ODDS_OF_HARDER = 0.5
"""Of the most company or the costliest upstream levels, against the usual ones."""

_WARM_UP_AVERAGE, _WARM_UP_WORST = 4.0, 6.0
"""Seconds that a new JVM adds to the first Spark job of a session."""

# Measurements, each with how far its log time lay above the forecast.
Excesses = Sequence[tuple[Measurement, float]]


def learned_timings(
    evidence: Evidence, overlap: Overlap, margin: float, opens_session: bool, *, spreads: bool = True
) -> tuple[Timing, ...]:
    """`evidence` holds a finished measurement. `opens_session` says that it may meet a cold JVM.

    The average is for the usual company and the latest upstream levels. The worst is for the most
    company that the graph allows, and for whichever upstream levels cost most. Without `spreads` there are
    only those two.
    """
    used = _usable(evidence)
    cases, count = _cases(evidence, overlap), len(evidence.coming)
    found, by_level = _fit(used, used, cases, evidence)
    if slow := _slow_runs(by_level):
        found, by_level = _fit([each for each in used if id(each) not in slow], used, cases, evidence)
    all_slow = [(excess, _weight(each)) for each, excess in chain(*by_level) if id(each) in slow]
    all_runs = sum(_weight(each) for each, _ in chain(*by_level))

    cold_levels = _timed_cold(evidence) if opens_session else range(1, count + 1)
    notes = _notes(evidence, used, overlap)
    timings = []
    for index, excesses in enumerate(by_level):
        places = range(index, len(cases) * count, count)
        usual = [(each, excess) for each, excess in excesses if id(each) not in slow]
        own_slow = [(excess, _weight(each)) for each, excess in excesses if id(each) in slow]
        chances = slow_chances(own_slow, sum(_weight(each) for each, _ in excesses), all_slow, all_runs)
        chances = allowing_for_change(chances, *_ages(by_level, slow, excesses))
        average, worst = _average_and_worst(found, places, usual)
        distribution = None
        if spreads or chances:
            whole = distribution_of(with_slow_runs(_usual_modes(found, places, usual), chances), len(used))
            distribution = whole.beyond(_least_time(found, index, excesses)) or whole
        if chances and distribution:
            least, recent = _average_and_worst(found, places, excesses)
            average = max(least, average * (1 + sum(chance * math.expm1(each) for each, chance in chances)))
            worst = max(recent, distribution.quantile(WORST_SHARE))
        source = [_basis(evidence, index, [each for each, _ in excesses], used), *notes]
        if own_slow:
            source[0] += f", {len(own_slow)} much slower than the rest"
        if excesses and index + 1 not in cold_levels:
            average, worst = average + _WARM_UP_AVERAGE, worst + _WARM_UP_WORST
            distribution = distribution and distribution.scaled(1.0, (_WARM_UP_AVERAGE + _WARM_UP_WORST) / 2)
            source.append("plus the session's warm-up")
        timings.append(measured_timing(average, worst, distribution, margin, "; ".join(source)))
    return tuple(timings)


def _fit(
    seen: Sequence[Measurement],
    used: Sequence[Measurement],
    cases: Sequence[Sequence[Point]],
    evidence: Evidence,
) -> tuple[Forecast, list[Excesses]]:
    """The cases as forecast from `seen`, and for each level by how much those `used` stood out."""
    own = [each for each in used if each.level is not None]
    # Each measurement is forecast as if repeated today.
    asked = [*chain(*cases), *(Point(*each.point[:5]) for each in own)]
    found, finished = _forecast(seen, asked, evidence), [each for each in seen if each.observation.finished]
    if 0 < len(finished) < len(seen):
        found = _no_surer_than(found, _forecast(finished, asked, evidence))
    by_level: list[list[tuple[Measurement, float]]] = [[] for _ in evidence.coming]
    for each, centre in zip(own, found.centre[len(cases) * len(by_level) :], strict=True):
        by_level[(each.level or 1) - 1].append((each, each.log_time - centre))
    return found, list(by_level)


def _no_surer_than(found: Forecast, other: Forecast) -> Forecast:
    """A killed attempt shows that a time is long, but not how long: it takes away none of the doubt."""
    reaches = (limit - centre for centre, limit in zip(other.centre, other.limit, strict=True))
    limits = zip(found.limit, found.centre, reaches, strict=True)
    return replace(found, limit=[max(limit, centre + reach) for limit, centre, reach in limits])


def _least_time(found: Forecast, case: int, excesses: Excesses) -> float:
    """Of a level that has lately been killed and has never finished, give or take the noise."""
    if any(each.observation.finished for each, _ in excesses):
        return 0.0
    recent = (excess for each, excess in excesses if each.point.runs_ago <= _RECENT_RUNS)
    return to_seconds(found.centre[case] + max(recent, default=-math.inf) - _BEYOND_THE_KILL - found.noise)


def _slow_runs(by_level: Sequence[Excesses]) -> set[int]:
    """The identities of the measurements in a slower mode."""
    groups = [excesses for excesses in by_level if excesses]
    ceilings = usual_ceilings([[excess for _, excess in group] for group in groups])
    pairs = zip(groups, ceilings, strict=True)
    return {id(each) for group, ceiling in pairs for each, excess in group if excess > ceiling}


def _ages(
    by_level: Sequence[Excesses], slow: set[int], own: Excesses
) -> tuple[dict[float, float], set[float]]:
    """The age and weight of each slow run, and the ages of the usual ones at those levels and at this one."""
    ages = {each.point.runs_ago: _weight(each) for each, _ in chain(*by_level) if id(each) in slow}
    affected = (group for group in by_level if any(id(each) in slow for each, _ in group))
    return ages, {each.point.runs_ago for each, _ in chain(own, *affected) if id(each) not in slow}


def _usual_modes(found: Forecast, cases: range, excesses: Excesses) -> list[Mode]:
    """For one level: the usual case, the harder ones, and each run that went past what is forecast."""
    usual, *others = (Mode(1.0, found.centre[case], found.limit[case] - found.centre[case]) for case in cases)
    harder = [mode for mode in others if mode.centre + mode.reach > usual.centre + usual.reach]
    runs = 1 + sum(_weight(each) for each, _ in excesses)
    return [
        usual,
        *(mode._replace(weight=_ODDS_OF_HARDER / len(harder)) for mode in harder),
        *(
            Mode(_weight(each) / runs, usual.centre + excess, usual.reach)
            for each, excess in excesses
            if excess > usual.reach
        ),
    ]


def _forecast(seen: Sequence[Measurement], asked: Sequence[Point], evidence: Evidence) -> Forecast:
    return forecast([each.point for each in seen], [each.log_time for each in seen], asked, evidence.numeric)


def _usable(evidence: Evidence) -> Sequence[Measurement]:
    """A killed attempt says something only if it had already outlasted what the others predict."""
    finished = [each for each in evidence.measurements if each.observation.finished]
    killed = [each for each in evidence.measurements if not each.observation.finished]
    if not killed:
        return finished
    expected = iter(_forecast(finished, [each.point for each in killed], evidence).centre)
    return [
        each if each.observation.finished else each._replace(log_time=each.log_time + _BEYOND_THE_KILL)
        for each in evidence.measurements
        if each.observation.finished or each.log_time > next(expected)
    ]


def _cases(evidence: Evidence, overlap: Overlap) -> list[list[Point]]:
    """Every level in the usual conditions, and then in each that may be the hardest."""
    usual = _usual_company(evidence.measurements[-_RECENT_RUNS:], overlap)
    latest = evidence.coming[0].upstream
    hardest = [(float(overlap.most), upstream) for upstream in evidence.upstream_range]
    cases = dict.fromkeys([(usual, latest), *hardest])
    return [[Point(*point[:3], *case) for point in evidence.coming] for case in cases]


def _usual_company(latest: Sequence[Measurement], overlap: Overlap) -> float:
    """Profiling runs everything alone, so it takes several runs alone to overrule the graph."""
    shared = [each.point.concurrency for each in latest if each.point.concurrency > _ALONE]
    if shared:
        return min(overlap.most, fmean(shared))
    return 1.0 if len({each.observation.run for each in latest}) == _RECENT_RUNS else overlap.likely


def _average_and_worst(found: Forecast, cases: range, excesses: Excesses) -> tuple[float, float]:
    """For one level. `cases` are its places in `found`, the usual one first."""
    stood_out = max((excess * _weight(each) for each, excess in excesses), default=0.0)
    worst = max(max(found.limit[case], found.centre[case] + stood_out) for case in cases)
    above_centre = found.noise**2 / 2
    if excesses and not excesses[-1][0].observation.finished:
        latest, excess = excesses[-1]
        above_centre = max(above_centre, (excess - _BEYOND_THE_KILL) * _weight(latest))
    return to_seconds(found.centre[cases[0]] + above_centre), to_seconds(worst)


def _weight(measurement: Measurement) -> float:
    return math.pow(0.5, max(0.0, measurement.point.runs_ago - _RECENT_RUNS) / _FADING_HALF_LIFE)


def _timed_cold(evidence: Evidence) -> set[int | None]:
    """The levels that were timed first in a run. Profiling times all but one in a JVM already warm."""
    return set({each.observation.run: each.level for each in reversed(evidence.measurements)}.values())


def _basis(evidence: Evidence, index: int, own: Sequence[Measurement], used: Sequence[Measurement]) -> str:
    if own:
        killed = sum(not each.observation.finished for each in own)
        return f"history: {counted(len(own), 'time')}" + (f", {killed} cut short" if killed else "")
    if all(each.point.edits_ago for each in used):
        return "estimated from the history of an earlier script or settings"
    works = [each.point.work for each in used]
    inside = min(works) <= evidence.coming[index].work <= max(works)
    return f"estimated {'between' if inside else 'beyond'} the levels in the history"


def _notes(evidence: Evidence, used: Sequence[Measurement], overlap: Overlap) -> list[str]:
    """What sets the coming run apart from those measured."""
    coming = evidence.coming[0]
    sizes = [each.point.size for each in used]
    notes = []
    if all(each.point.cores != coming.cores for each in used):
        notes.append(f"scaled to {counted(int(coming.cores), 'core')}")
    if not 0.9 * min(sizes) <= coming.size <= 1.1 * max(sizes):
        notes.append("scaled to a new input size")
    if overlap.most > 1:
        notes.append(f"worst for {overlap.most} running at once")
    return notes

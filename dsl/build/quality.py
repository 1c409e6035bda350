"""An application's levels, with the times and the worth of each."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from paceline.dsl.copying import replace
from paceline.dsl.pipeline import Application, Level, Metric, StatedTimes
from paceline.dsl.schema.findings import Findings
from paceline.dsl.schema.sections import Section
from paceline.wording import counted

_TIMES = ("average", "worst", "samples")


def with_quality(application: Application, keys: Section, own: Section, findings: Findings) -> Application:
    """Add what `keys` says of levels. `own` is the part of it that did not come from `defaults`."""
    if "levels" in keys.damaged:
        return application
    levels: tuple[Level, ...] = tuple(keys.get("levels", ()))
    count = max(1, len(levels))
    if len({frozenset(level) if isinstance(level, Mapping) else None for level in levels}) > 1:
        findings.add(keys.place_of("levels"), "must all be scalars, or all be objects with the same keys")
    metric = _metric(application, keys, own, findings)
    if any(isinstance(each, Metric) for each in keys.get("value", ())):
        keys = keys.without("value")
    by_size = _times_by_size(keys, len(levels), findings) if application.clusters == ("",) else {}
    _check_clusters_named(application, own, findings, by_size)
    times = {cluster: _times_on(cluster, keys, len(levels), findings) for cluster in application.clusters}
    times |= {"": by_size[max(by_size)]} if by_size else {}
    first = times[application.clusters[0]]
    value = _for_each_level(keys, "value", keys.get("value"), len(levels), findings)
    # A floor in `defaults` is meant for the applications that have so many levels.
    if own.get("min-level", 1) > count:
        findings.add(keys.place_of("min-level"), f"is above the top level, {count}")
    return replace(
        application,
        levels=levels,
        average=first.average,
        worst=first.worst,
        samples=first.samples,
        cluster_times={cluster: each for cluster, each in times.items() if each != first},
        size_times=by_size,
        value=value or tuple(math.sqrt(level / count) for level in range(1, count + 1)),
        min_level=min(keys.get("min-level", 1), count),
        metric=metric,
    )


def _times_on(cluster: str, keys: Section, levels: int, findings: Findings) -> StatedTimes:
    """Times that name no cluster are read as if they named one called ""."""
    given = {key: keys.get(key, {}) for key in _TIMES}
    average, worst, samples = (
        _for_each_level(keys, key, each.get(cluster, each.get("")), levels, findings)
        for key, each in given.items()
    )
    if samples and (average or worst):
        findings.add(keys.place_of("samples"), "give either samples, or average and worst")
    for level, (usual, longest) in enumerate(zip(average or (), worst or (), strict=False), 1):
        if longest < usual:
            where = f" at level {level}" if levels else ""
            findings.add(keys.place_of("worst"), f"{longest:g} s is below the average, {usual:g} s{where}")
    return StatedTimes(average, worst, samples)


def _times_by_size(keys: Section, levels: int, findings: Findings) -> dict[int, StatedTimes]:
    """Where no clusters are named, a whole number in the place of a name is a number of executors."""
    named = {key: set(keys.get(key)) for key in _TIMES if keys.get(key)}
    sizes = {name for names in named.values() for name in names if re.fullmatch("[1-9][0-9]{0,8}", name)}
    for key, names in named.items():
        if missing := sorted(sizes - names, key=int):
            findings.add(
                keys.place_of(key), f"must also give times for {counted(int(missing[0]), 'executor')}"
            )
    return {int(name): _times_on(name, keys, levels, findings) for name in sorted(sizes, key=int)}


def _check_clusters_named(
    application: Application, own: Section, findings: Findings, sizes: Collection[int]
) -> None:
    what = "a number of executors, nor a cluster" if application.clusters == ("",) else "a cluster"
    for key in _TIMES:
        for name in sorted(own.get(key, {}).keys() - {"", *application.clusters, *map(str, sizes)}):
            findings.add(own.place_of(key), f'gives times for "{name}", which is not {what} that it uses')


def _metric(application: Application, keys: Section, own: Section, findings: Findings) -> Metric | None:
    entries = keys.get("value", ())
    metric = next((each for each in entries if isinstance(each, Metric)), None)
    if metric and len(entries) > 1:
        findings.add(keys.place_of("value"), "give either a number for each level, or one metric")
    elif metric and application.kind != "python" and own.get("value"):
        findings.add(keys.place_of("value"), "only a PySpark script can report a metric, with paceline.app")
    return metric if application.kind == "python" else None


def _for_each_level(
    keys: Section, key: str, entries: Sequence[Any] | None, levels: int, findings: Findings
) -> tuple[Any, ...] | None:
    if entries is None:
        return None
    if len(entries) != max(1, levels):
        noun = "list" if key == "samples" else "number"
        needs = f"one for each of its {counted(levels, 'level')}" if levels else "one, as it has no levels"
        findings.add(
            keys.place_of(key), f'has {counted(len(entries), noun)}; "{keys.get("id")}" needs {needs}'
        )
        return None
    return tuple(entries)

"""A part of the graph, chosen by id."""

from collections.abc import Collection, Sequence

from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.pipeline import Pipeline
from paceline.dsl.schema.findings import Findings, Position


def select(pipeline: Pipeline, ids: Sequence[str]) -> frozenset[str]:
    """`ID` alone, `+ID` with its ancestors, `ID+` with its descendants, `+ID+` with both. Empty is all.

    The id of a `for-each`, or `ID.*`, stands for all its copies. In a backfill an id stands for every day's.
    An application brings the transfers that it may need.
    """
    named: dict[str, set[str]] = {}
    for each in pipeline.applications:
        for alias in (each.id, each.plain_id, *((each.copy_of, f"{each.copy_of}.*") if each.copy_of else ())):
            named.setdefault(alias, set()).add(each.id)
    findings = Findings()
    selected: set[str] = set()
    for text in [ids] if isinstance(ids, str) else ids:
        # An id may itself start or end with +, so the longest reading that names one is taken.
        readings = (
            text,
            text.removeprefix("+"),
            text.removesuffix("+"),
            text.removeprefix("+").removesuffix("+"),
        )
        name = next((each for each in readings if each in named), None)
        if name is None:
            hint = findings.suggest(readings[-1], named)
            findings.add(Position(trail="--only"), f'unknown application "{readings[-1]}"{hint}')
            continue
        selected |= named[name]
        if text in (f"+{name}", f"+{name}+"):
            selected |= with_ancestors(pipeline, named[name])
        if text in (f"{name}+", f"+{name}+"):
            selected |= with_descendants(pipeline, named[name])
    if findings.faults:
        raise PipelineError(findings.faults)
    selected.update(each for name in tuple(selected) for each in pipeline.by_id[name].transfer_ids)
    return frozenset(selected or pipeline.by_id)


def with_ancestors(pipeline: Pipeline, names: set[str]) -> set[str]:
    found = set(names)
    for application in reversed(pipeline.applications):
        if application.id in found:
            found.update(application.runs_after)
    return found


def with_descendants(pipeline: Pipeline, names: set[str]) -> set[str]:
    found = set(names)
    for application in pipeline.applications:
        if found.intersection(application.runs_after):
            found.add(application.id)
    return found


def require_memory_producers(pipeline: Pipeline, selected: Collection[str]) -> None:
    """A memory port outlives no run, so its producer cannot be left out."""
    chosen = frozenset(selected)
    faults = [
        Fault(
            f"it reads a mem: port of {producer}, which is not selected; "
            f"select {producer} too, or +{application.id} for all its ancestors",
            place=application.id,
        )
        for application in pipeline.applications
        for producer in pipeline.memory_producers(application)
        if application.id in chosen and producer not in chosen
    ]
    faults += dict.fromkeys(
        Fault(
            f"it reads what {producer.plain_id} replaces for each day; select {producer.plain_id} too",
            place=application.plain_id,
        )
        for application in pipeline.applications
        if application.day and application.id in chosen
        for producer in map(pipeline.by_id.__getitem__, application.day.overwritten_producers)
        if producer.outputs and producer.id not in chosen
    )
    if faults:
        raise PipelineError(faults)

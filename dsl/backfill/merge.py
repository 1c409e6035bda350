"""Loads a pipeline for each day, and joins them into one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from paceline.dsl.backfill.days import Days
from paceline.dsl.backfill.ordering import Copy, Ordering
from paceline.dsl.backfill.values import values_of
from paceline.dsl.clusters.folders import RemoteFolders
from paceline.dsl.clusters.transfers import with_transfers
from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.load import PipelineFiles
from paceline.dsl.locations import local_path, matches_something
from paceline.dsl.parse.limits import MAX_APPLICATIONS
from paceline.dsl.pipeline import Application, Backfill, Day, DirectInput, Edge, Pipeline, copy_id
from paceline.dsl.secrets import looks_secret
from paceline.wording import counted

DAYS_AT_ONCE = 8


def load_backfill(
    files: PipelineFiles, parameters: Mapping[str, object], over: Mapping[str, object], *, in_order: bool
) -> Pipeline:
    """`over` has one parameter. The file's deadlines, budget and waits are for one night, and left out."""
    name = _parameter_in(over, parameters, files)
    values = values_of(over[name], files.today)
    pipelines = list(_load_each(files, parameters, name, values))
    days, last = Days(pipelines), pipelines[-1]
    width = 1 if in_order else max(DAYS_AT_ONCE, last.settings.slots or 0)
    same = {
        key: value
        for key, value in last.parameters.items()
        if key != name and all(each.parameters[key] == value for each in pipelines)
    }
    applications = tuple(_copies(days, Ordering(days, width), values, same))
    if len({each.id for each in applications}) < len(applications):
        raise PipelineError("--over: two copies would have the same id; rename the application that has an @")
    span = f"{values[0]}..{values[-1]}" if len(values) > 1 else values[0]
    joined = replace(
        last,
        applications=applications,
        settings=replace(last.settings, deadline=None, budget=None),
        parameters={name: span, **same},
        warnings=(*last.warnings, *_missing_inputs(days, values)),
        backfill=Backfill(name, values, in_order),
        following_today=files.following_today(last.parameters) & same.keys(),
    )
    return with_transfers(joined)


def _parameter_in(over: Mapping[str, object], parameters: Mapping[str, object], files: PipelineFiles) -> str:
    if len(over) != 1:
        raise PipelineError("a backfill goes over one parameter, as in --over day=2026-01-01..2026-01-31")
    (name,) = over
    if name not in files.parameter_names:
        declared = ", ".join(files.parameter_names) or "none"
        raise PipelineError(f'--over: "{name}" is not under "parameters"; the file declares {declared}')
    if name in parameters:
        raise PipelineError(f"{name} is given to both --set and --over")
    if looks_secret(name):
        raise PipelineError(f"--over: {name} looks like a secret, and a backfill shows and stores its values")
    return name


def _load_each(
    files: PipelineFiles, parameters: Mapping[str, object], name: str, values: Sequence[str]
) -> Iterator[Pipeline]:
    first, total = None, 0
    for value in values:
        try:
            pipeline = files.as_written({**parameters, name: value}, check_inputs=False)
        except PipelineError as error:
            if first is None:
                raise
            faults = (replace(each, message=f"with {name}={value}, {each.message}") for each in error.faults)
            raise PipelineError(faults) from None
        first = first or pipeline
        if pipeline.settings.clusters != first.settings.clusters:
            raise PipelineError(f'"clusters" changes with {name}, and the same ones serve the whole backfill')
        if pipeline.settings.spark != first.settings.spark:
            raise PipelineError(
                f'"spark" changes with {name}, and one Spark session serves the whole backfill'
            )
        if (total := total + len(pipeline.applications)) > MAX_APPLICATIONS:
            raise PipelineError(
                f"--over: the backfill would have more than {MAX_APPLICATIONS:,} applications; "
                f"end it before {value}, and start another there"
            )
        yield pipeline


def _copies(
    days: Days, ordering: Ordering, values: Sequence[str], same: Mapping[str, str]
) -> Iterator[Application]:
    def ids(copies: Iterable[Copy]) -> tuple[str, ...]:
        return tuple(copy_id(name, values[day]) for day, name in sorted(copies))

    for day, pipeline in enumerate(days.pipelines):
        own = {name: copy_id(name, values[first]) for name, first in days.first[day].items()}
        parameters = {name: value for name, value in pipeline.parameters.items() if name not in same}
        for application in days.copies(day):
            copy = Copy(day, application.id)
            links = ordering.links[copy]
            upstream = {name: own[name] for name in application.upstream}
            needed = dict.fromkeys((*map(own.__getitem__, application.after), *ids(links.needs)))
            followed = dict.fromkeys((*map(own.__getitem__, application.waits_for), *ids(links.follows)))
            awaited = dict.fromkeys((*followed, *ids(links.waits_for)))
            yield replace(
                application,
                id=own[application.id],
                inputs=tuple(
                    replace(port, producer=own[port.producer]) if isinstance(port, Edge) else _unawaited(port)
                    for port in application.inputs
                ),
                after=tuple(needed),
                deadline=None,
                waits_for=tuple(each for each in awaited if each not in (*needed, *upstream.values())),
                day=Day(
                    values[day],
                    application.id,
                    parameters,
                    upstream,
                    tuple(followed),
                    frozenset(links.shared_inputs),
                    links.is_overwritten,
                    ids(links.last_writers),
                    ids(each for each in links.made_by - {copy} if ordering.links[each].may_be_overwritten),
                ),
            )


def _unawaited(port: DirectInput) -> DirectInput:
    """It must still be whole at its turn. To wait for one old day would hold up all that follow it."""
    return replace(port, wait=replace(port.wait, limit=0.0)) if port.wait else port


def _missing_inputs(days: Days, values: Sequence[str]) -> Iterator[str]:
    """These are warnings: a day that lacks an input fails alone."""
    missing: defaultdict[str, dict[str, str]] = defaultdict(dict)
    remote = RemoteFolders(days.pipelines[0].settings)
    for day, pipeline in enumerate(days.pipelines):
        for application in pipeline.applications:
            for port in (each for each in application.inputs if isinstance(each, DirectInput)):
                path = local_path(port.location) if port.kind == "path" and port.check else None
                if (
                    path
                    and not remote.holds(path)
                    and not any(days.writes_to(port))
                    and not matches_something(path)
                ):
                    missing[application.id].setdefault(values[day], path)
    for name, paths in missing.items():
        value, path = next(iter(paths.items()))
        others = f" and {counted(len(paths) - 1, 'other day')}" if len(paths) > 1 else ""
        yield str(Fault(f"there is no input for {value}{others}: nothing is at {path}", place=name))

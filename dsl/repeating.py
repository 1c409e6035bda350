"""Which applications a run may repeat to improve its result, as far as the pipeline file tells."""

import os
import re
from dataclasses import replace
from functools import cache

from paceline.dsl.backfill.writes import WriteIndex
from paceline.dsl.locations import addresses, glob_patterns
from paceline.dsl.pipeline import Application, DirectInput, Edge, Pipeline

_PYTHON = re.compile(r"python[\d.]*|.*\.py")


def improves(pipeline: Pipeline) -> bool:
    """The published policies keep to their formulas unless they are told otherwise."""
    settings = pipeline.settings
    return settings.policy == "best" if settings.improve is None else settings.improve


def runs_once_because(application: Application) -> str | None:
    """None if it may be repeated. Unless the file vouches for it, its first attempt is still watched."""
    if output := next((each for each in application.outputs if each.write != "staged"), None):
        return f"its output {output.written or output.location} is not staged"
    if application.always:
        return "it has always: true"
    if application.elastic:
        return "its rounds use the spare time themselves"
    if application.repeatable is not None:
        return None if application.repeatable else "it has repeatable: false"
    if not application.outputs:
        return "it has no outputs"
    if application.enclosed_writer:
        return f"one of its inputs takes in an output of {application.enclosed_writer}"
    if application.before_attempt:
        return "it has a before-attempt command"
    if not application.interruptible:
        return "it has interruptible: false"
    if not can_be_watched(application):
        noun = {"jar": "a JAR", "r": "an R script"}.get(application.kind, f"a {application.kind}")
        return f"Paceline cannot see what else {noun} does"
    return None


def with_enclosed_writers(pipeline: Pipeline) -> Pipeline:
    """A second attempt would find this run's first result in a folder that the first attempt read."""
    if not any(isinstance(port, DirectInput) for each in pipeline.applications for port in each.inputs):
        return pipeline
    writes = WriteIndex()
    for application in pipeline.applications:
        for output in (each for each in application.outputs if (each.kind, each.write) == ("path", "staged")):
            for address in addresses(output.location, "path"):
                writes.add(address, application.id, 0)
    writers_in = cache(
        lambda location: [
            found.application
            for text in glob_patterns(location)
            for address in addresses(text, "path")
            for found in writes.overlapping(address)
        ]
    )

    def marked(application: Application) -> Application:
        direct = (
            each for each in application.inputs if isinstance(each, DirectInput) and each.kind == "path"
        )
        writers = {name for port in direct for name in writers_in(port.location)} - set(application.after)
        return replace(application, enclosed_writer=min(writers)) if writers else application

    return replace(pipeline, applications=tuple(map(marked, pipeline.applications)))


def is_watched_for_effects(application: Application) -> bool:
    return application.repeatable is None and runs_once_because(application) is None


def reads_published(pipeline: Pipeline, application: Application) -> tuple[str, ...]:
    """The ids that it follows without being told where their outputs are: it can see only the real paths."""
    # A script that imports `paceline.app` can ask for its ports, and a SQL file has them as views.
    hidden = () if application.uses_app or application.kind == "sql" else application.untold_inputs
    copied = (position for each in application.transfers.values() for position in each)
    untold = (application.inputs[position] for position in (*hidden, *copied))
    edges = (port for port in untold if isinstance(port, Edge))
    producers = (edge.producer for edge in edges if pipeline.source_of(edge).kind != "memory")
    ordered = application.waits_for if application.always else ()
    return tuple(dict.fromkeys((*producers, *application.after, *ordered)))


def levels_not_improved(pipeline: Pipeline) -> dict[str, str]:
    """The applications that have levels but run once, by their ids in the file, and why."""
    leveled = (
        each for each in pipeline.applications if each.level_count > each.min_level and not each.elastic
    )
    reasons = {each.copy_of or each.plain_id: runs_once_because(each) for each in leveled}
    return {name: reason for name, reason in reasons.items() if reason and improves(pipeline)}


def can_be_watched(application: Application) -> bool:
    if application.kind == "command":
        return bool(_PYTHON.fullmatch(os.path.basename(application.args[0])))
    return application.kind in ("python", "sql")

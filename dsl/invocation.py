"""What one attempt of an application is started with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.graph import Application, FromEnvironment, Pipeline
from paceline.dsl.reading import read_text
from paceline.dsl.secrets import unset_variables
from paceline.dsl.templates import TemplateError, attempt_values, expand, run_values


@dataclass(frozen=True)
class Invocation:
    """Every template filled. `rendered` maps the path of each rendered file to its text."""

    args: tuple[str, ...]
    env: dict[str, str]
    conf: dict[str, str]
    rendered: dict[str, str]
    before_attempt: tuple[str, ...]


def fill(
    pipeline: Pipeline,
    application: Application,
    level: int,
    inputs: Sequence[str],
    outputs: Sequence[str],
    environ: Mapping[str, str],
) -> Invocation:
    """Raises `PipelineError` for an unset variable, or a rendered file that has gone bad since loading."""
    if not 1 <= level <= application.level_count:
        raise ValueError(f"{application.id} has no level {level}")
    if faults := unset_variables(application, environ):
        raise PipelineError(faults)
    setting = application.levels[level - 1] if application.levels else None
    values = run_values(pipeline.parameters, pipeline.today) | attempt_values(inputs, outputs, setting)
    return Invocation(
        args=tuple(expand(each, values) for each in application.args),
        env={
            name: environ[each.name] if isinstance(each, FromEnvironment) else expand(each, values)
            for name, each in application.env.items()
        },
        conf={key: expand(each, values) for key, each in application.conf.items()},
        rendered={each.path: _render(each.path, values) for each in application.files if each.render},
        before_attempt=tuple(expand(each, values) for each in application.before_attempt),
    )


def _render(path: str, values: Mapping[str, str]) -> str:
    try:
        return expand(read_text(path), values)
    except TemplateError as error:
        raise PipelineError([Fault(str(error), path)]) from None

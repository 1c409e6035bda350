"""What one attempt of an application is started with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.parse.reading import read_text
from paceline.dsl.pipeline import Application, FromEnvironment, Pipeline
from paceline.dsl.secrets import unset_variables
from paceline.dsl.templates import (
    TemplateError,
    attempt_values,
    expand,
    is_per_attempt,
    item_values,
    references,
    run_values,
)


@dataclass(frozen=True)
class Invocation:
    """Every template filled. `rendered` maps the path of each rendered or SQL file to its text."""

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
    """`inputs` has one location for each of `application.inputs`, however they were gathered.

    Raises `PipelineError` for an unset variable, or a rendered file that has gone bad since loading.
    """
    if not 1 <= level <= application.level_count:
        raise ValueError(f"{application.id} has no level {level}")
    if faults := unset_variables(application, environ):
        raise PipelineError(faults)
    values = _values(pipeline, application, level, inputs, outputs)
    templates = [each.path for each in application.files if each.render]
    templates += [application.path] if application.kind == "sql" else []
    return Invocation(
        args=_words(application.args, application.by_input_port(inputs), values),
        env=_env(application, values, environ),
        conf={key: expand(each, values) for key, each in application.conf.items()},
        rendered={path: _render(path, values) for path in templates},
        before_attempt=_words(application.before_attempt, application.by_input_port(inputs), values),
    )


def env_known_ahead(
    pipeline: Pipeline, application: Application, environ: Mapping[str, str]
) -> dict[str, str] | None:
    """The application's `env`, or None if that must wait for its level or its ports."""
    values = {
        **run_values(pipeline.parameters_of(application), pipeline.today),
        **item_values(application.item),
    }
    texts = [each for each in application.env.values() if isinstance(each, str)]
    names = [name for text in texts for name in references(text, values)]
    if unset_variables(application, environ) or any(map(is_per_attempt, names)):
        return None
    return _env(application, values, environ)


def planned_invocation(pipeline: Pipeline, application: Application, level: int) -> Invocation:
    """With every port at its final location, and nothing from the environment."""
    inputs = [pipeline.source_of(port).location for port in application.inputs]
    blank = {each.name: "" for each in application.env.values() if isinstance(each, FromEnvironment)}
    return fill(pipeline, application, level, inputs, [each.location for each in application.outputs], blank)


def planned_args(pipeline: Pipeline, application: Application, level: int) -> tuple[str, ...]:
    """The arguments, with every port at its final location."""
    inputs = [pipeline.source_of(port).location for port in application.inputs]
    values = _values(pipeline, application, level, inputs, [each.location for each in application.outputs])
    return _words(application.args, application.by_input_port(inputs), values)


def _values(
    pipeline: Pipeline, application: Application, level: int, inputs: Sequence[str], outputs: Sequence[str]
) -> dict[str, str]:
    setting = application.levels[level - 1] if application.levels else None
    joined = [",".join(group) for group in application.by_input_port(inputs)]
    return {
        **run_values(pipeline.parameters_of(application), pipeline.today),
        **item_values(application.item),
        **attempt_values(joined, outputs, setting),
    }


def _env(application: Application, values: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    return {
        name: environ[each.name] if isinstance(each, FromEnvironment) else expand(each, values)
        for name, each in application.env.items()
    }


def _words(
    words: Sequence[str], inputs: Sequence[Sequence[str]], values: Mapping[str, str]
) -> tuple[str, ...]:
    """A gathered input that is a whole word becomes one word for each copy."""
    whole = {f"{{i{n}}}": group for n, group in enumerate(inputs, 1)}
    return tuple(each for word in words for each in whole.get(word) or [expand(word, values)])


def _render(path: str, values: Mapping[str, str]) -> str:
    try:
        return expand(read_text(path), values)
    except TemplateError as error:
        raise PipelineError([Fault(str(error), path)]) from None

"""Which values are secret, and how they are kept out of what Paceline writes."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from paceline.dsl import sql
from paceline.dsl.errors import Fault, PipelineError
from paceline.dsl.pipeline import Application, FromEnvironment, Pipeline
from paceline.dsl.templates import TemplateError, expand, item_values, run_values

REDACTED = "[redacted]"

# Masking every "1" or "on" would garble paths and messages, and hide nothing.
_SHORTEST_MASKED = 4
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])")
_SECRET_NAME = re.compile(
    r"passw(or)?d|passphrase|secret(?!ar)|credential|token\b|\b(pass|authorization)$|. pwd$"
    r"|(api|access|private|account|auth|encryption|signing|license|sas) ?key"
)
# Paceline hands these to Spark for ports on S3.
_S3_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_IN_AN_ADDRESS = re.compile(r"(?P<user>://[^/:@\s]*:)[^/\s]+(?=@)|(?<![\w.-])(?P<key>[\w.-]++)=[^&;?\s]+")
_ABOUT_A_SECRET = re.compile(r" (file|path|dir|provider|type|enabled|col|column)$")


def looks_secret(name: str) -> bool:
    """True for `DB_PASSWORD`, `apiKey` or `fs.s3a.access.key`; false for `join_key` or `token_file`."""
    words = _WORD_BREAK.sub(" ", name).strip().lower()
    return bool(_SECRET_NAME.search(words)) and not _ABOUT_A_SECRET.search(words)


def secret_values(pipeline: Pipeline, environ: Mapping[str, str]) -> frozenset[str]:
    """Values from the environment, and those of parameters, items, `env` and `conf` with a secret's name."""
    conf = (pair for block in pipeline.settings.spark_blocks for pair in block.conf.items())
    shared = (*pipeline.parameters.items(), *conf)
    found = {value for name, value in shared if looks_secret(name)}
    found.update(environ.get(name, "") for name in _S3_KEYS)
    for application in pipeline.applications:
        values = run_values(pipeline.parameters_of(application), pipeline.today)
        found.update(_secrets_of(application, values | item_values(application.item), environ))
    return frozenset(found - {""}).union(*map(sql.spellings, found))


def shown_parameters(parameters: Mapping[str, str], secrets: Collection[str]) -> dict[str, str]:
    """Also masks the password in an address, whatever the parameter is called."""
    return {
        name: REDACTED if looks_secret(name) else _IN_AN_ADDRESS.sub(_mask, redact(value, secrets))
        for name, value in parameters.items()
    }


def _mask(match: re.Match[str]) -> str:
    if match["user"]:
        return match["user"] + REDACTED
    return f"{match['key']}={REDACTED}" if looks_secret(f"a {match['key']}") else match[0]


def _secrets_of(
    application: Application, values: Mapping[str, str], environ: Mapping[str, str]
) -> Iterator[str]:
    filled = (
        *item_values(application.item).items(),
        *(application.day.parameters.items() if application.day else ()),
        *(application.spark.conf.items() if application.spark else ()),
    )
    yield from (text for name, text in filled if looks_secret(name))
    for name, value in (*application.env.items(), *application.conf.items()):
        if isinstance(value, FromEnvironment):
            yield environ.get(value.name, "")
        elif looks_secret(name):
            with suppress(TemplateError):  # Only while the faults of a bad file are being masked.
                yield expand(value, values)


def redact(text: str, secrets: Iterable[str]) -> str:
    """Mask each secret of four characters or more, also as `repr` spells it in a traceback."""
    long_enough = [secret for secret in secrets if len(secret) >= _SHORTEST_MASKED]
    spellings = {*long_enough, *(repr(secret)[1:-1] for secret in long_enough)}
    if not spellings:
        return text
    return re.sub("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))), REDACTED, text)


def unset_variables(application: Application, environ: Mapping[str, str]) -> list[Fault]:
    return [
        Fault(
            f"the environment variable {value.name} is not set",
            place=f"spark-applications[{application.id}].env.{name}",
        )
        for name, value in application.env.items()
        if isinstance(value, FromEnvironment) and value.name not in environ
    ]


def require_environment(pipeline: Pipeline, environ: Mapping[str, str]) -> None:
    """Raise a `PipelineError` that names every unset `from-env` variable, each once."""
    faults: dict[str, Fault] = {}
    for application in pipeline.applications:
        for fault in unset_variables(application, environ):
            faults.setdefault(fault.message, fault)
    if faults:
        raise PipelineError(faults.values())

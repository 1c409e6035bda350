"""The kinds of value that a pipeline file holds: how each is read, and its JSON Schema.

No message here repeats the value, which may be a secret.
"""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import PlainValidator

from paceline.dsl.deadline import parse_deadline, parse_duration
from paceline.dsl.parse import limits
from paceline.dsl.parse.tree import number_or_text
from paceline.dsl.pipeline import ExecutorRange, FromEnvironment, Item, Level, Metric, Scalar, StaleOk
from paceline.dsl.schema.findings import Findings
from paceline.dsl.templates import as_text, references

_POLICIES = ("best", "safe", "simple", "mixed")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SHELL_OPERATORS = {"&&", "||", "|", ";", "&", ">", ">>", "<", "2>&1"}
_MEMORY = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?) *(?:([kmgt])(?:i?b)?)?")
_MEBIBYTES = {"k": 1 / 1024, "m": 1, "g": 1024, "t": 1024 * 1024}
_LEAST_RESOURCE = 0.0001  # Ray counts nothing finer.
_LEAST_MEMORY = 450  # Spark does not start with less.


@dataclass(frozen=True)
class PlainText:
    """A parameter's default that is never filled."""

    text: str


def text(value: object) -> str:
    if isinstance(value, str | int | float):
        return as_text(value)
    if isinstance(value, dict) and list(value.values()) == [None]:
        raise ValueError("must be text; in YAML, a template such as {i1} goes in quotes")
    if value is None:
        raise ValueError('has no value; write "" for empty text, and put text that starts with # in quotes')
    raise ValueError(f"must be text, not {'a list' if isinstance(value, list) else 'an object'}")


def name(value: object) -> str:
    if not text(value).strip():
        raise ValueError("must not be empty")
    return text(value)


def identifier(value: object) -> str:
    if len(name(value)) > limits.MAX_ID_LENGTH or re.search(r"[\x00-\x1f\x7f-\x9f]", name(value)):
        raise ValueError(f"must be at most {limits.MAX_ID_LENGTH} characters, with no control character")
    return name(value)


def flag(value: object) -> bool:
    if str(value).lower() not in _FLAGS:
        raise ValueError("must be true or false")
    return _FLAGS[str(value).lower()]


def amount(value: object) -> float:
    try:
        number = float(text(value))
    except ValueError:
        raise ValueError("must be a number, such as 2 or 0.5") from None
    if not 0 <= number <= limits.MAX_NUMBER:
        raise ValueError(f"must be a number from 0 to {limits.MAX_NUMBER:g}")
    return number


def positive_amount(value: object) -> float:
    if amount(value) == 0:
        raise ValueError("must be more than 0")
    return amount(value)


def risk(value: object) -> float:
    written = text(value).strip()
    try:
        number = float(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
    except ValueError:
        number = -1.0
    if not 0 <= number < 1:
        raise ValueError("must be a chance of at least 0 and less than 1, such as 0.01 or 1%")
    return number


def whole_number(least: int) -> Callable[[object], int]:
    def read(value: object) -> int:
        match = re.fullmatch(r"\+?([0-9]{1,9})(?:\.0*)?", str(value).strip())
        if not match or int(match[1]) < least:
            raise ValueError(f"must be a whole number, {least} or more")
        return int(match[1])

    return read


def seconds(value: object) -> float:
    duration = parse_duration(str(value))
    if duration is None:
        raise ValueError("must be seconds, 0 or more, or a duration such as 90s or 1h30m")
    return duration


def timeout(value: object) -> float:
    return positive_amount(seconds(value))


def executors(value: object) -> tuple[int, ExecutorRange | None]:
    """The fewest, and how the session may grow."""
    if not isinstance(value, dict):
        try:
            return whole_number(1)(value), None
        except ValueError as error:
            raise ValueError(f'{error}, or a range such as {{"min": 2, "max": 12}}') from None
    readers = dict.fromkeys(("min", "max", "step"), whole_number(1)) | {"time-to-add": seconds}
    read: dict[str, Any] = {}
    for key, each in value.items():
        if key not in readers:
            hint = Findings().suggest(key, readers) or f"; a range has {', '.join(readers)}"
            raise ValueError(f'unknown key "{key}"{hint}')
        try:
            read[key] = readers[key](each)
        except ValueError as error:
            raise ValueError(f'"{key}" {error}') from None
    least = read.get("min", 1)
    if read.get("max", 0) < least:
        raise ValueError('"max" must not be less than "min"' if "max" in read else '"max" is required')
    growth = ExecutorRange(read["max"], read.get("step", 1), read.get("time-to-add"))
    return least, growth if growth.most > least else None


def wait(value: object) -> bool | float:
    if (duration := None if isinstance(value, bool) else parse_duration(str(value))) is not None:
        return positive_amount(duration)
    if str(value).lower() not in _FLAGS:
        raise ValueError("must be true, false, or a duration such as 90s or 1h30m")
    return flag(value)


def skip_code(value: object) -> int:
    if not re.fullmatch("[0-9]{1,3}", str(value)) or not 2 <= int(str(value)) <= 255:
        raise ValueError("must be an exit code from 2 to 255; 0 is success, and any uncaught error gives 1")
    return int(str(value))


def parameter(value: object) -> str | PlainText:
    if isinstance(value, dict) and list(value) == ["text"] and value["text"] is not None:
        return PlainText(text(value["text"]))
    return text(value)


def deadline_or_template(value: object) -> float | time | datetime | str:
    """A template stays text until the parameters are known."""
    if isinstance(value, dict):
        return text(value)
    return value if isinstance(value, str) and references(value, {}) else deadline(value)


def deadline(value: object) -> float | time | datetime:
    parsed = parse_deadline(str(value))
    if parsed is None:
        raise ValueError(
            "must be seconds above 0, a duration (90s, 1h30m), a time of day (06:00) "
            "or an ISO timestamp (2026-01-31T06:00:00Z)"
        )
    return parsed


def timezone(value: object) -> str:
    try:
        return ZoneInfo(name(value)).key
    except (KeyError, ValueError, OSError):
        hint = Findings().suggest(name(value), available_timezones())
        raise ValueError(f"must be an IANA time zone, such as Europe/Paris{hint}") from None


def policy(value: object) -> str:
    if value not in _POLICIES and not re.fullmatch(r"fixed:[1-9][0-9]{0,8}", text(value)):
        hint = Findings().suggest(text(value), _POLICIES)
        raise ValueError(f"must be {', '.join(_POLICIES)}, or fixed:N with N from 1{hint}")
    return text(value)


def memory(value: object) -> int:
    match = _MEMORY.fullmatch(text(value).strip().lower())
    if not match:
        raise ValueError("must be a size, such as 512m or 2g")
    mebibytes = round(float(match[1]) * _MEBIBYTES[match[2] or "m"])
    if mebibytes < _LEAST_MEMORY:
        raise ValueError(f"must be at least {_LEAST_MEMORY}m; a number with no unit is MiB")
    return mebibytes


def command(value: object) -> tuple[str, ...]:
    if isinstance(value, list):
        words = [text(word) for word in value]
    else:
        words = shlex.split(text(value))
        if _SHELL_OPERATORS.intersection(words):
            raise ValueError('runs without a shell; for one, write ["sh", "-c", "..."]')
    if words and not words[0].strip():
        raise ValueError("must start with a program")
    return tuple(words)


def whole_command(value: object) -> tuple[str, ...]:
    if not command(value):
        raise ValueError("must start with a program")
    return command(value)


def items(value: object) -> str | tuple[Item, ...]:
    if not isinstance(value, list):
        if isinstance(value, dict) and list(value.values()) != [None]:
            raise ValueError('must be a list, or text such as "{regions}" that gives a comma-separated list')
        return text(value)
    if len({frozenset(each) if isinstance(each, dict) else None for each in value}) > 1 or {} in value:
        raise ValueError("must all be scalars, or all be objects with the same keys")
    return tuple(
        {key: text(field) for key, field in each.items()} if isinstance(each, dict) else text(each)
        for each in value
    )


def cpus(value: object) -> float:
    if 0 < amount(value) < _LEAST_RESOURCE:
        raise ValueError(f"must be 0, or at least {_LEAST_RESOURCE}")
    return amount(value)


def gpus(value: object) -> float:
    if amount(value) > 1 and not amount(value).is_integer():
        raise ValueError("must be a whole number, or a fraction of one GPU")
    return cpus(value)


def level(value: object) -> Level:
    if isinstance(value, dict):
        return {key: _setting(each) for key, each in value.items()}
    return _setting(value)


def _setting(value: object) -> Scalar:
    return value if isinstance(value, bool) else number_or_text(text(value))


def worth(value: object) -> float | Metric:
    if not isinstance(value, dict):
        return amount(value)
    if value.keys() != {"metric", "goal"} or value["goal"] not in ("max", "min"):
        raise ValueError('must be a number for each level, or {"metric": NAME, "goal": "max" or "min"}')
    return Metric(name(value["metric"]), value["goal"])


def stale_ok(value: object) -> StaleOk | bool:
    given = value if isinstance(value, dict) else {"age": value}
    age = None if isinstance(given.get("age"), bool) else parse_duration(str(given.get("age")))
    if age is None and _FLAGS.get(str(value).lower()) is False:
        return False
    if age is None or not given.keys() <= {"age", "value"}:
        raise ValueError('must be an age such as 3d or 36h, or {"age": "3d", "value": NUMBER}, or false')
    return StaleOk(positive_amount(age), amount(given.get("value", 0)))


def storage(value: object) -> str:
    spelled = text(value).replace("serialized", "serialised")
    if spelled not in ("memory", "serialised", "disk"):
        raise ValueError("must be memory, serialised or disk")
    return spelled


def samples(value: object) -> tuple[tuple[float, ...], ...]:
    if not isinstance(value, list):
        raise ValueError("must be a list of measured seconds for each level")
    by_level = value if any(isinstance(each, list) for each in value) else [value]
    if not all(isinstance(each, list) and each for each in by_level):
        raise ValueError("must be a list for each level, with at least one measured time in each")
    return tuple(tuple(map(seconds, each)) for each in by_level)


def environment_value(value: object) -> str | FromEnvironment:
    if not isinstance(value, dict) or (list(value.values()) == [None] and "from-env" not in value):
        return text(value)
    if list(value) != ["from-env"]:
        raise ValueError('must be text or {"from-env": "NAME"}')
    return FromEnvironment(variable(value["from-env"]))


def variable(value: object) -> str:
    if "=" in name(value):
        raise ValueError("a variable's name cannot hold =")
    return name(value)


def conf_value(value: object) -> str:
    return text(value).lower() if value in ("True", "TRUE", "False", "FALSE") else text(value)


def _read_by(reader: Callable[[object], Any], written_as: Any) -> PlainValidator:
    return PlainValidator(reader, json_schema_input_type=written_as)


Text = Annotated[str, _read_by(text, str | float | bool)]
Name = Annotated[str, _read_by(name, str | float)]
Identifier = Annotated[str, _read_by(identifier, str | float)]
Flag = Annotated[bool, _read_by(flag, bool)]
Amount = Annotated[float, _read_by(amount, float | str)]
PositiveAmount = Annotated[float, _read_by(positive_amount, float | str)]
Risk = Annotated[float, _read_by(risk, float | str)]
Count = Annotated[int, _read_by(whole_number(0), int | str)]
PositiveCount = Annotated[int, _read_by(whole_number(1), int | str)]
Seconds = Annotated[float, _read_by(seconds, float | str)]
Timeout = Annotated[float, _read_by(timeout, float | str)]
Executors = Annotated[
    tuple[int, ExecutorRange | None],
    _read_by(executors, int | str | dict[Literal["min", "max", "step", "time-to-add"], float | str]),
]
Wait = Annotated[bool | float, _read_by(wait, bool | float | str)]
SkipCode = Annotated[int, _read_by(skip_code, int | str)]
Deadline = Annotated[float | time | datetime | str, _read_by(deadline_or_template, float | str)]
Parameter = Annotated[str | PlainText, _read_by(parameter, str | float | bool | dict[Literal["text"], str])]
Timezone = Annotated[str, _read_by(timezone, str)]
Policy = Annotated[str, _read_by(policy, str)]
Memory = Annotated[int, _read_by(memory, str | int)]
Command = Annotated[tuple[str, ...], _read_by(command, list[str | float | bool] | str)]
WholeCommand = Annotated[tuple[str, ...], _read_by(whole_command, list[str | float | bool] | str)]
Items = Annotated[
    str | tuple[Item, ...],
    _read_by(items, list[str | float | bool] | list[dict[str, str | float | bool]] | str),
]
Cpus = Annotated[float, _read_by(cpus, float | str)]
Gpus = Annotated[float, _read_by(gpus, float | str)]
LevelSetting = Annotated[Level, _read_by(level, str | float | bool | dict[str, str | float | bool])]
Worth = Annotated[float | Metric, _read_by(worth, float | str)]
Staleness = Annotated[
    StaleOk | bool,
    _read_by(stale_ok, float | str | Literal[False] | dict[Literal["age", "value"], float | str]),
]
Storage = Annotated[
    Literal["memory", "serialised", "disk"],
    _read_by(storage, Literal["memory", "serialised", "serialized", "disk"]),
]
Samples = Annotated[
    tuple[tuple[float, ...], ...], _read_by(samples, list[list[float | str]] | list[float | str])
]
Variable = Annotated[str, _read_by(variable, str)]
# In these two, null is for an overlay, where it removes the name.
EnvironmentValue = Annotated[
    str | FromEnvironment,
    _read_by(environment_value, str | float | bool | dict[Literal["from-env"], str] | None),
]
ConfValue = Annotated[str, _read_by(conf_value, str | float | bool | None)]

"""What Interpreter.java calls. Each call gives its result, or the reason to hand over as a string."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from paceline.actors.spark.functions.guest.containers import HandOver
from paceline.actors.spark.functions.guest.tape import TapeWriter, read_tape

_EPOCH_ORDINAL = 719163
_BATCH_SIZE = 16384


def attempt(work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    except HandOver as reason:
        return str(reason)
    except Exception as error:  # CPython will raise it in its own words, if the function is at fault
        return f"it raised a {type(error).__name__}"


def load_program(build: Callable[[list[Any]], Any], *tape: str) -> Any:
    return build(read_tape(tape, True))


def run_udf(count: int, length: int, *chain_and_columns: Any) -> tuple[Any, ...]:
    """Gives a column of the plain results, and a tape of the others. Within a chain, nothing is converted."""
    columns = list(map(values_of, chain_and_columns[length:]))
    for at in range(length):
        plain, others = chain_and_columns[at](count, columns, at == length - 1)
        columns = [plain]
    if not others:
        return plain, "", "", "", ""
    writer = TapeWriter()
    for value in others:
        writer.write(value)
    return plain, *writer.tape()


def values_of(batch: Any) -> Any:
    return read_tape(batch) if type(batch) is tuple else batch


def blank_column(code: str, count: int) -> Any:
    return array(code, bytes(8 * count)) if code else [None] * count


def row_at(columns: list[Any], at: int) -> list[Any]:
    return [each[at] for each in columns]


def run_stage(stage: Callable[[int, Iterator[Any]], Iterable[Any]], split: int, task: Any) -> None:
    writer = TapeWriter()
    for value in stage(split, _inputs(task)):
        writer.write(value)
        if len(writer.letters) + (writer.text_size >> 4) > _BATCH_SIZE:
            task.write(*writer.tape())
            writer = TapeWriter()
    task.write(*writer.tape())


def _inputs(task: Any) -> Iterator[Any]:
    from itertools import chain

    return chain.from_iterable(_batches(task))


def _batches(task: Any) -> Iterator[list[Any]]:
    while task.read():
        yield values_of(task.batch())


def to_internal(kind: Any) -> Callable[[Any], Any] | None:
    """What PySpark does to a UDF's result, if anything. `kind` is the type as Spark writes it in JSON."""
    if kind == "date":
        return lambda day: None if day is None else day.toordinal() - _EPOCH_ORDINAL
    if isinstance(kind, str):
        return None
    if kind["type"] == "struct":
        return _struct_to_internal(kind["fields"])
    if kind["type"] == "array":
        element = to_internal(kind["elementType"])
        return element and (lambda values: values and [element(each) for each in values])
    if not (to_internal(kind["keyType"]) or to_internal(kind["valueType"])):
        return None
    key, value = (to_internal(kind[side]) or _same for side in ("keyType", "valueType"))
    return lambda pairs: pairs and {key(left): value(right) for left, right in pairs.items()}


def _struct_to_internal(fields: list[Any]) -> Callable[[Any], Any]:
    names = [each["name"] for each in fields]
    converters = [to_internal(each["type"]) or _same for each in fields]

    def convert(value: Any) -> Any:
        if value is None:
            return None
        if isinstance(value, dict):
            value = [value.get(name) for name in names]
        if not isinstance(value, tuple | list):
            raise HandOver("it gives a struct that is no tuple, list or dict")
        return tuple(each(member) for each, member in zip(converters, value, strict=True))

    return convert


def _same(value: Any) -> Any:
    return value

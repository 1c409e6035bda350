"""A level's setting: its name in the history, and its place on an axis of work."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from paceline.dsl.pipeline import Application


def setting_of(application: Application, level: int) -> str:
    """The level's value as JSON text, the same whatever the order of its keys; `null` with no levels."""
    value = application.levels[level - 1] if application.levels else None
    return json.dumps(dict(value) if isinstance(value, Mapping) else value, sort_keys=True)


@dataclass(frozen=True)
class Axis:
    """The work of each setting that can be placed, in arbitrary units.

    `numeric` work comes from the settings' own numbers; otherwise it is only their order.
    """

    work: Mapping[str, float]
    numeric: bool


def axis_of(current: Sequence[str], recorded: Iterable[str]) -> Axis:
    """Places the `current` settings, lowest level first, and those `recorded` that compare with them.

    A number that rises with the level is work (iterations), and so is the inverse of one that falls
    (a tolerance). Where a setting holds several, they multiply.
    """
    fields = [_fields(setting) for setting in current]
    constants = {
        name: value for name, value in fields[0].items() if all(f.get(name) == value for f in fields)
    }
    powers = {name: _power([f.get(name) for f in fields]) for name in fields[0] if name not in constants}
    work = {s: _work(_fields(s), powers, constants) for s in dict.fromkeys((*current, *recorded))}
    placed = {setting: amount for setting, amount in work.items() if amount is not None}
    if (
        powers
        and all(s in placed for s in current)
        and all(placed[a] < placed[b] for a, b in pairwise(current))
    ):
        return Axis(placed, numeric=True)
    return Axis({setting: float(rank) for rank, setting in enumerate(current, 1)}, numeric=False)


def _fields(setting: str) -> Mapping[str, object]:
    value = json.loads(setting)
    return value if isinstance(value, dict) else {"": value}


def _amount(value: object) -> float | None:
    """Quoted numbers count, as they do everywhere in a pipeline file, and so do percentages."""
    try:
        number = float(str(value).removesuffix("%")) / (100 if str(value).endswith("%") else 1)
    except ValueError:
        return None
    return number if number == 0 or 1e-30 < number < 1e30 else None


def _power(values: Sequence[object]) -> int | None:
    """1 for numbers that rise, -1 for numbers that fall, and None for anything else."""
    numbers = [number for number in map(_amount, values) if number is not None]
    if len(numbers) < len(values):
        return None
    if numbers == sorted(numbers):
        return 1
    return -1 if numbers == sorted(numbers, reverse=True) else None


def _work(
    fields: Mapping[str, object], powers: Mapping[str, int | None], constants: Mapping[str, object]
) -> float | None:
    if {name: value for name, value in fields.items() if name not in powers} != constants:
        return None
    work = 1.0
    for name, power in powers.items():
        number = _amount(fields.get(name))
        if power is None or number is None or (number == 0 and power < 0):
            return None
        work *= number**power
    return work if math.isfinite(work) else None

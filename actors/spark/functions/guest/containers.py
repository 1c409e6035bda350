"""The stand-ins that a function meets in the JVM. Each behaves as its original does, or hands over."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NoReturn


class HandOver(BaseException):
    """GraalPy might now differ from CPython, so CPython does the rest of the task. The text says why."""


def hands_over(reason: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **named: Any) -> NoReturn:
        raise HandOver(reason)

    return refuse


_refuse_change = hands_over("it changes a value from outside the function")
_refuse_order = hands_over("it goes through a set, whose order is CPython's own")


class FixedList(list):  # type: ignore[type-arg]
    """A captured list. CPython can take over in mid-task only while all such values are as they began."""

    __slots__ = ()
    append = extend = insert = pop = remove = clear = sort = reverse = _refuse_change
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_change


class FixedDict(dict):  # type: ignore[type-arg]
    __slots__ = ()
    update = setdefault = pop = popitem = clear = __setitem__ = __delitem__ = __ior__ = _refuse_change


class Members:
    """A set that does not tell its order."""

    __slots__ = ("_fixed", "_members")
    _members: set[Any]

    def __init__(self, members: Iterable[Any] = (), fixed: bool = False) -> None:
        self._members = set(members._members if isinstance(members, Members) else members)
        self._fixed = fixed

    def __contains__(self, value: Any) -> bool:
        return value in self._members

    def __len__(self) -> int:
        return len(self._members)

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Members) and self._members == other._members

    def __and__(self, other: "Members") -> "Members":
        return Members(self._members & other._members, self._fixed)

    def __or__(self, other: "Members") -> "Members":
        return Members(self._members | other._members, self._fixed)

    def __sub__(self, other: "Members") -> "Members":
        return Members(self._members - other._members, self._fixed)

    def add(self, value: Any) -> None:
        if self._fixed:
            _refuse_change()
        self._members.add(value)

    __iter__ = __repr__ = _refuse_order
    __iand__ = __ior__ = __isub__ = hands_over("it changes a set in place")


class View:
    """A dict's keys or items, without the operators that would make a real set."""

    __slots__ = ("_view",)

    def __init__(self, view: Collection[Any]) -> None:
        self._view = view

    def __iter__(self) -> Iterator[Any]:
        return iter(self._view)

    def __len__(self) -> int:
        return len(self._view)

    def __contains__(self, value: Any) -> bool:
        return value in self._view

    __eq__ = __repr__ = hands_over("it compares or prints a dict's keys or items")


class Namespace:
    """A module, as far as the function uses it."""

    def __init__(self, members: dict[str, Any]) -> None:
        for name, value in members.items():
            setattr(self, name, value)


class Row(tuple):  # type: ignore[type-arg]
    __fields__: list[str]

    def __new__(cls, *values: Any, **named: Any) -> "Row":
        if values or not named:
            raise HandOver("it makes a Row that has no names")
        return row_of(list(named), named.values())

    def __getitem__(self, key: Any) -> Any:
        return tuple.__getitem__(self, self.__fields__.index(key) if isinstance(key, str) else key)

    def __getattr__(self, name: str) -> Any:
        if name not in self.__fields__:
            raise AttributeError(name)
        return self[name]

    def __contains__(self, name: Any) -> bool:
        return name in self.__fields__

    def __repr__(self) -> str:
        return f"Row({', '.join(f'{name}={value!r}' for name, value in self._pairs())})"

    def _pairs(self) -> Iterator[tuple[str, Any]]:
        return zip(self.__fields__, self, strict=True)

    def asDict(self, recursive: bool = False) -> dict[str, Any]:
        return {name: _without_rows(value) if recursive else value for name, value in self._pairs()}


def row_of(fields: list[str], values: Iterable[Any]) -> Row:
    row = tuple.__new__(Row, values)
    row.__fields__ = fields
    return row


def _without_rows(value: Any) -> Any:
    if isinstance(value, Row):
        return value.asDict(True)
    if isinstance(value, list):
        return [_without_rows(each) for each in value]
    if isinstance(value, dict):
        return {key: _without_rows(each) for key, each in value.items()}
    return value

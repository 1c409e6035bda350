"""Finds which applications write a location, and on which days."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from paceline.dsl.locations import Address, is_glob


class Writes(NamedTuple):
    """`days` are in order. `covers`: what is written is the location that was asked for, or holds it."""

    application: str
    days: Sequence[int]
    covers: bool


class _Folder:
    def __init__(self) -> None:
        self.children: defaultdict[str, _Folder] = defaultdict(_Folder)
        self.here: defaultdict[str, list[int]] = defaultdict(list)
        self.inside: defaultdict[str, list[int]] = defaultdict(list)


class WriteIndex:
    def __init__(self) -> None:
        self._root = _Folder()

    def add(self, address: Address, application: str, day: int) -> None:
        """Days are added in order."""
        folder = self._root
        for part in address:
            folder.inside[application].append(day)
            folder = folder.children[part]
        folder.here[application].append(day)

    def overlapping(self, address: Address) -> Iterator[Writes]:
        """The address may hold patterns."""
        folders, is_exact = [self._root], True
        for part in address:
            is_exact = is_exact and not is_glob(part)
            folders = [child for folder in folders for child in _matching(folder, part)]
            yield from (Writes(*each, is_exact) for folder in folders for each in folder.here.items())
        yield from (Writes(*each, False) for folder in folders for each in folder.inside.items())


def _matching(folder: _Folder, part: str) -> list[_Folder]:
    if is_glob(part):
        return [child for name, child in folder.children.items() if name == part or fnmatchcase(name, part)]
    return [folder.children[part]] if part in folder.children else []

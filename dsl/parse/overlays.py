"""An overlay's entries change single keys of those in the files before it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from paceline.dsl.schema.findings import Positioned
from paceline.dsl.schema.sections import Section


def take_removals(content: Any, earlier: Section) -> tuple[Any, Section]:
    """A name that is null in `env` or `conf` is left out of both the overlay and what it is laid over."""
    if not isinstance(content, Mapping):
        return content, earlier
    content, keys = dict(content), dict(earlier.keys)
    for key in ("env", "conf"):
        if isinstance(named := content.get(key), Mapping):
            content[key] = {name: each for name, each in named.items() if each is not None}
            left = {
                name: each for name, each in earlier.named(key).items() if named.get(name, "") is not None
            }
            keys[key] = Positioned(left, earlier.place_of(key))
    if content.get("spark"):
        content["spark"], block = take_removals(
            content["spark"], earlier.get("spark", Section(earlier.place))
        )
        keys["spark"] = Positioned(block, earlier.place_of("spark"))
    return content, replace(earlier, keys=keys)


def changed(earlier: Section, changes: Section) -> Section:
    """The entry stays where it was first written, since its default `cwd` is that file's folder."""
    merged = changes.inheriting(earlier)
    return replace(merged.without("cwd") if merged.get("cwd") is None else merged, place=earlier.place)

"""`for-each`: one entry of the files becomes one application for each item."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from paceline.dsl import templates
from paceline.dsl.build.parameters import Scope
from paceline.dsl.errors import PipelineError
from paceline.dsl.parse import limits
from paceline.dsl.parse.merging import Merged
from paceline.dsl.pipeline import Item
from paceline.dsl.schema import values
from paceline.dsl.schema.findings import Findings, Position
from paceline.dsl.secrets import looks_secret


@dataclass(frozen=True)
class Instance:
    """An application to be built from the entries named `entry`. `scope` holds its item, if it has one."""

    id: str
    entry: str
    scope: Scope
    item: Item | None = None

    @property
    def copy_of(self) -> str | None:
        return None if self.item is None else self.entry


class FanOut:
    """Every application that is configured, with each `for-each` expanded."""

    def __init__(self, merged: Merged, scope: Scope, findings: Findings) -> None:
        self._scope = scope
        self._findings = findings
        self._taken = set(merged.configuration)
        self._at_fault: list[str] = []
        self._links = 0
        self.copies: dict[str, list[str]] = {}
        self.instances: list[Instance] = []
        for name, entry in merged.configuration.items():
            keys = merged.applications[name].over(merged.defaults) if name in merged.applications else None
            if keys is None or (keys.get("for-each") is None and "for-each" not in keys.damaged):
                self.instances.append(Instance(name, name, scope))
            else:
                self.instances += self._expand(name, keys.get("for-each"), keys.place_of("for-each"))
            if len(self.instances) > limits.MAX_APPLICATIONS:
                message = f"for-each makes more than the limit of {limits.MAX_APPLICATIONS:,} applications"
                raise PipelineError([(keys or entry).place_of("for-each").fault(message)])

    def is_unsettled(self, name: str) -> bool:
        """Whether an id may be meant for a `for-each` whose fault has been reported."""
        return any(f"{name}.".startswith(f"{each}.") for each in self._at_fault)

    def link_to_copies(self, name: str, place: Position) -> Sequence[str]:
        """The ids to gather or wait for. They are counted, since two fan-outs multiply."""
        self._links += len(self.copies[name])
        if self._links > limits.MAX_LINKS_TO_COPIES:
            message = f"makes more than the limit of {limits.MAX_LINKS_TO_COPIES:,} links to for-each copies"
            raise PipelineError([place.fault(message)])
        return self.copies[name]

    def _expand(self, name: str, written: str | Sequence[Item] | None, place: Position) -> list[Instance]:
        try:
            items = None if written is None else self._items(written)
            ids = self._ids(name, items or ())
        except ValueError as error:
            self._findings.add(place, str(error))
            items = None
        if items is None:
            # It stands in for its copies, so that their other faults are found.
            self._at_fault.append(name)
            return [Instance(name, name, replace(self._scope, complete=False))]
        self.copies[name] = ids
        self._taken.update(ids)
        return [
            Instance(each, name, self._scope.with_item(item), item)
            for each, item in zip(ids, items, strict=True)
        ]

    def _items(self, written: str | Sequence[Item]) -> list[Item] | None:
        """None if they depend on a parameter that is at fault."""
        if any(map(templates.is_item, self._scope.values)):
            raise ValueError("fills {item}, which is also a parameter; give the parameter another name")
        listed = [written] if isinstance(written, str) else written
        texts = [text for item in listed for text in templates.item_values(item).values()]
        if any(map(self._scope.is_unsettled, texts)):
            return None
        items = self._split(written) if isinstance(written, str) else list(map(self._filled, written))
        if not items:
            raise ValueError("is empty; it needs at least one item")
        spelled = Counter(frozenset(templates.item_values(item).items()) for item in items)
        for position, item in enumerate(items, 1):
            if spelled[frozenset(templates.item_values(item).items())] > 1:
                shown = f'"{item}"' if isinstance(item, str) else f"item {position}"
                raise ValueError(f"has {shown} more than once")
        return items

    def _split(self, written: str) -> list[Item]:
        known = self._scope.values
        if written in known:
            raise ValueError(f'to use the parameter, write "{{{written}}}"')
        for name in templates.references(written, known):
            if name not in known:
                hint = self._findings.suggest(name, known) or '; declare it under "parameters"'
                raise ValueError(f"unknown parameter {{{name}}}{hint}")
        return [part.strip() for part in self._filled_for_id(written).split(",") if part.strip()]

    def _filled(self, item: Item) -> Item:
        if isinstance(item, Mapping):
            return {key: templates.expand(text, self._scope.values) for key, text in item.items()}
        return self._filled_for_id(item)

    def _filled_for_id(self, text: str) -> str:
        for name in templates.references(text, self._scope.values):
            if name in self._scope.values and looks_secret(name):
                raise ValueError(f"would put the secret {{{name}}} in an id; use a list of objects")
        return templates.expand(text, self._scope.values)

    def _ids(self, name: str, items: Sequence[Item]) -> list[str]:
        ids = [f"{name}.{item if isinstance(item, str) else n}" for n, item in enumerate(items, 1)]
        for position, each in enumerate(ids, 1):
            if each.removeprefix(f"{name}.").strip() in ("", "*"):
                raise ValueError(f"item {position} is empty or *, which gives no id; use a list of objects")
            try:
                values.identifier(each)
            except ValueError as error:
                raise ValueError(f"the id for item {position} {error}; use a list of objects") from None
            if each in self._taken:
                raise ValueError(f'makes the id "{each}", which is already used')
        return ids

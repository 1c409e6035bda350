"""Parameters: declared in the files, and set by the caller."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

from paceline.dsl import templates
from paceline.dsl.build.parameter_defaults import Defaults
from paceline.dsl.check.misspellings import warn_of_misspellings
from paceline.dsl.parse.tree import Copier
from paceline.dsl.pipeline import Item
from paceline.dsl.schema import values
from paceline.dsl.schema.findings import Findings, Position
from paceline.dsl.schema.sections import Section


@dataclass(frozen=True)
class Scope:
    """What templates may name for the whole run. `unset` parameters have been reported already."""

    values: Mapping[str, str]
    unset: frozenset[str]
    complete: bool
    item: Item | None = None

    def with_item(self, item: Item) -> "Scope":
        return replace(self, values={**self.values, **templates.item_values(item)}, item=item)

    def is_unsettled(self, text: str) -> bool:
        """Whether the text may depend on a parameter that is at fault."""
        names = templates.references(text, {**self.values, **dict.fromkeys(self.unset, "")})
        return any(name in self.unset or not (self.complete or name in self.values) for name in names)

    def lacks_item(self, name: str) -> bool:
        """Without `for-each`, `{item}` is braces like any others."""
        return self.item is not None and templates.is_item(name) and name not in self.values

    def fill(self, text: str, place: Position, findings: Findings) -> str | None:
        """Fill text that is the same for every attempt; None after a fault."""
        for name in templates.references(text, self.values):
            if templates.is_per_attempt(name):
                findings.add(place, f"{{{name}}} cannot be used here; only parameters and {{today}} can")
                return None
            if self.lacks_item(name):
                findings.add(place, f"{{{name}}} has no value: {templates.why_no_item(self.item)}")
                return None
        warn_of_misspellings(text, self.values, place, findings)
        return templates.expand_or_report(text, self.values, place, findings)


def resolve_parameters(
    top: Section, given: Mapping[str, object], today: date, findings: Findings
) -> dict[str, str]:
    """Given values stay as typed. A parameter that is at fault is left out."""
    declared = top.named("parameters")
    written = {name: each for name, each in declared.items() if isinstance(each.value, str)}
    fixed = {
        name: each.value.text for name, each in declared.items() if isinstance(each.value, values.PlainText)
    }
    for name, value in Copier(findings).copy(given, Position(trail="--set")).items():
        place = Position(trail=f"--set {name}")
        if name not in declared and "parameters" not in top.damaged:
            hint = findings.suggest(name, declared) or '; declare it under "parameters"'
            findings.add(place, f'unknown parameter "{name}"{hint}')
        try:
            fixed[name] = values.text(value)
        except ValueError as error:
            findings.add(place, str(error))
    for name, each in declared.items():
        if name == "today" or templates.is_per_attempt(name):
            findings.add(each.place, f"{{{name}}} is one of Paceline's own templates; choose another name")
        elif not templates.NAME.fullmatch(name):
            findings.add(each.place, "a name starts with a letter or _, then has letters, digits, _, - or .")
        elif name not in fixed and name not in written:
            findings.add(each.place, f"is required: give it with --set {name}=VALUE")
    unset = frozenset(declared.keys() - written.keys())
    defaults = Defaults(written, templates.run_values(fixed, today), unset, findings)
    resolved = {name: defaults.value_of(name) for name in (*declared, *fixed)}
    return {name: value for name, value in resolved.items() if value is not None}

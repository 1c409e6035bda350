"""Fills the defaults of parameters that are date templates. Any other default is plain text."""

import re
from collections.abc import Mapping

from paceline.dsl import templates
from paceline.dsl.check.misspellings import warn_of_misspellings
from paceline.dsl.dates import parse_date
from paceline.dsl.schema.findings import Findings, Positioned
from paceline.dsl.secrets import looks_secret

_REST_OF_A_TIMESTAMP = re.compile(r"[-0-9TZ:+., ]*")
_DEEPEST_CHAIN = 50


class Defaults:
    """`written` are the defaults that may be templates. `fixed` values, `today` among them, are final."""

    def __init__(
        self,
        written: Mapping[str, Positioned[str]],
        fixed: Mapping[str, str],
        unset: frozenset[str],
        findings: Findings,
    ) -> None:
        self._written = written
        self._findings = findings
        self._values: dict[str, str | None] = {**dict.fromkeys(unset), **fixed}
        self._names = dict.fromkeys((*written, *self._values), "")
        self._templates = {
            name: [each for each in templates.find(text.value, self._names) if self._may_be_filled(each)]
            for name, text in written.items()
        }
        self._dated = self._find_dated()

    def value_of(self, name: str, waiting: tuple[str, ...] = ()) -> str | None:
        """None if it is at fault, or rests on a parameter that is."""
        if name in self._values:
            return self._values[name]
        if name in waiting or len(waiting) > _DEEPEST_CHAIN:
            if self._dated.intersection(waiting):
                chain = " > ".join((*waiting, name))
                trouble = "in a circle" if name in waiting else "too deeply"
                self._findings.add(self._written[name].place, f"defaults name each other {trouble}: {chain}")
            return None
        self._values[name] = self._resolve(name, (*waiting, name))
        return self._values[name]

    def _may_be_filled(self, template: templates.Template) -> bool:
        return template.name in self._names and not template.is_foreign

    def _find_dated(self) -> set[str]:
        """Those that name `today`, move a date, or name another of these. No `--set` changes which."""
        dated = {"today"}
        while more := {
            name
            for name, found in self._templates.items()
            if name not in dated and any(each.name in dated or each.offsets[-1:].isalpha() for each in found)
        }:
            dated |= more
        return dated

    def _resolve(self, name: str, waiting: tuple[str, ...]) -> str | None:
        text, place, found = self._written[name].value, self._written[name].place, self._templates[name]
        if not looks_secret(name):
            warn_of_misspellings(text, self._names, place, self._findings)
        if name not in self._dated and not self._spells_a_date(name, waiting):
            if found and not looks_secret(name):
                self._findings.warn(
                    place,
                    f"{found[0].written} is left as it is, since this default is no date template; "
                    f'for a date write {{{found[0].name}+0d}}, and for plain text {{"text": ...}}',
                )
            return text
        needed = {each.name: self.value_of(each.name, waiting) for each in found}
        values = {each: value for each, value in needed.items() if value is not None}
        if len(values) < len(needed):
            return None
        try:
            return templates.fill_these(text, found, values)
        except templates.TemplateError as error:
            self._findings.add(place, str(error))
            return None

    def _spells_a_date(self, name: str, waiting: tuple[str, ...]) -> bool:
        """As do `{day}T06:00` and `{day:%Y-%m}`, and not `logs/{day}`, which a script may fill itself."""
        rest, found = self._written[name].value, self._templates[name]
        for each in found:
            rest = rest.replace(each.written, "")
        return bool(_REST_OF_A_TIMESTAMP.fullmatch(rest)) and all(
            not each.offsets and (each.layout or parse_date(self.value_of(each.name, waiting) or ""))
            for each in found
        )

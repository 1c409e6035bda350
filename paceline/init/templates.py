"""Names the parameters, and spells text as templates."""

import re
from collections.abc import Iterable, Iterator
from itertools import count

from paceline.dsl import templates
from paceline.dsl.dates import OFFSET
from paceline.dsl.secrets import looks_secret
from paceline.init.secrets import masked
from paceline.init.shell.state import State
from paceline.init.shell.values import Parameter, Port, Reference, Text, literal

# A template cannot be escaped, but a parameter's value is never filled again.
_BRACE = Parameter("open_brace", ("{",))
_OWN_TEMPLATE = re.compile(r"\{(?=(?:today|quality|[io][0-9]+)(?![\w])[^{}]*\})")


class Templates:
    """`literals` is all the text whose braces must stay as they are."""

    def __init__(self, state: State, literals: Iterable[str]) -> None:
        self._state = state
        found = (name for text in literals for name in templates.references(text, {}))
        self._taken = {"today", "item", *map(templates.without_offsets, found)}
        self.names: dict[Parameter, str] = {}

    def spell(self, text: Text) -> str:
        return "".join(
            self._literal(part) if isinstance(part, str) else self._template(part) for part in text
        )

    def _literal(self, text: str) -> str:
        return _OWN_TEMPLATE.sub(lambda _: self._template(Reference(_BRACE)), text)

    def _template(self, reference: Reference) -> str:
        if isinstance(reference, Port):
            return f"{{{reference.name}}}"
        reference = self._from_first_day(reference)
        name = self._name(reference.parameter) if reference.parameter else "today"
        return f"{{{name}{reference.offsets}{f':{reference.layout}' if reference.layout else ''}}}"

    def _from_first_day(self, reference: Reference) -> Reference:
        """The days that `date` gave count from one parameter, so that one --set moves them all."""
        own = _days_from_today(reference.parameter)
        first = next((each for each in self.names if _days_from_today(each) is not None), None)
        if own is None or first is None:
            return reference
        gap = own - (_days_from_today(first) or 0)
        return Reference(first, f"{gap:+d}d" * bool(gap) + reference.offsets, reference.layout)

    def _name(self, parameter: Parameter) -> str:
        if parameter not in self.names:
            own = f"arg{parameter.key}" if parameter.key.isdigit() else parameter.key
            hint = own if parameter.secret else self._state.names.get(parameter) or own
            hint = re.sub(r"\W", "", hint.lower()) or ("value" if parameter.default is None else "day")
            hint += "_secret" if self._hides_default(parameter) and not looks_secret(hint) else ""
            free = (
                each
                for each in _variants(hint)
                if each not in self._taken and not templates.is_per_attempt(each)
            )
            self.names[parameter] = next(each for each in free if templates.NAME.fullmatch(each))
            self._taken.add(self.names[parameter])
            self.spell(parameter.default or ())
        return self.names[parameter]

    @staticmethod
    def _hides_default(parameter: Parameter) -> bool:
        default = literal(parameter.default or ()) or ""
        return masked(default) != default

    def default_of(self, parameter: Parameter) -> object:
        if parameter.default is None or self._hides_default(parameter):
            return None
        written = literal(parameter.default)
        if written is None:
            return self.spell(parameter.default)
        return {"text": written} if "{" in written else written

    def origin_of(self, parameter: Parameter) -> str:
        if parameter.secret or looks_secret(parameter.key) or self._hides_default(parameter):
            return "A secret, so no value is written here."
        if parameter.source:
            return f"In the script: {parameter.source}"
        if parameter == _BRACE:
            return "Keeps the script's own braces from being filled."
        return f"In the script: ${parameter.key}" if parameter.key else "In the script this came from `date`."


def _days_from_today(parameter: Parameter | None) -> int | None:
    match parameter:
        case Parameter("", (Reference(None, offsets),)) if not re.search("mo|y", offsets):
            return sum(int(count) * (7 if unit == "w" else 1) for count, unit in OFFSET.findall(offsets))
    return None


def _variants(name: str) -> Iterator[str]:
    yield name
    yield from (f"run{number if number > 1 else ''}_{name}" for number in count(1))

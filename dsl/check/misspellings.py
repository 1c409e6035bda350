"""Warns of braces that pass through unfilled, although their name is nearly a template's."""

from collections.abc import Mapping

from paceline.dsl import templates
from paceline.dsl.schema.findings import Findings, Position

# Any two short names are one slip apart.
_SHORTEST_WITH_A_SLIP = 3


def warn_of_misspellings(text: str, values: Mapping[str, str], place: Position, findings: Findings) -> None:
    for template in templates.find(text, values):
        if template.name in values or template.is_foreign:
            continue
        names = (template.name, templates.without_offsets(template.name))
        if meant := next((known for known in values for name in names if _is_near(name, known)), None):
            findings.warn(place, f'{template.written} is left as it is; did you mean "{meant}"?')


def _is_near(name: str, known: str) -> bool:
    """But for case and separators, at most one letter is added, missing, wrong or swapped with the next."""
    one, other = (each.lower().replace("-", "_") for each in (name, known))
    if one == other or min(len(one), len(other)) < 2 or len(other) < _SHORTEST_WITH_A_SLIP:
        return one == other
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    return other in (one[1:], one[1::-1] + one[2:]) or other[1:] in (one, one[1:])

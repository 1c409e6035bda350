"""Keeps the secrets that are written in a script out of the pipeline file."""

import re
from collections.abc import Iterator

from paceline.dsl.secrets import REDACTED
from paceline.init.shell.state import State, Step
from paceline.init.shell.values import Parameter, Reference, Text, cut, literal, sketch, text_of
from paceline.init.shell.variables import is_secret_name

_VALUE = r"""(?:'(?P<single>[^'\n]+)'|"(?P<double>[^"\n]+)"|(?P<bare>[^\s;&'",)]+))"""
_NAMED = re.compile(
    rf"""(?<![\w.-])(?=(?P<name>[\w.-]+)(?:["']?\s*[=:]\s*|(?P<space>["']?[ \t]+)){_VALUE})"""
)
_UNNAMED = {
    "password": re.compile(
        r"://[^/\s:@]*:([^/\s]+)@|\bcurl\b.*?\s(?:-u|--user)[ =]['\"]?[^\s:]+:([^\s'\"]+)"
    ),
    "db_password": re.compile(
        r"\bmysql\w*\b.*?\s-p['\"]?([^\s'\"]+)|\b(?:beeline|sshpass)\b.*?\s-p ['\"]?([^\s'\"]+)"
    ),
    "token": re.compile(
        r"\b(?:Bearer|Basic) ([\w.=+/~-]{8,})|hooks\.slack\.com/services/([\w/]+)|[?&]sig=([^\s&'\"]+)"
    ),
}
_NOT_SECRET = {"true", "false", "bearer", "basic"}
# Joins the words of a command, so that a pattern can see the option before a value.
_GAP = " "


def _spans(text: str) -> Iterator[tuple[int, int, str]]:
    """Where a secret is written out, and a name for it."""
    for match in _NAMED.finditer(text):
        group = next(each for each in ("single", "double", "bare") if match[each])
        is_prose = match["space"] and group == "bare" and not match["name"].startswith("-")
        is_flag = match["space"] and match[group].startswith("--")
        if is_secret_name(match["name"]) and not (is_prose or is_flag or match[group].lower() in _NOT_SECRET):
            yield *match.span(group), re.sub(r"\W+", "_", match["name"].removeprefix("-D")).strip("_")
    for name, pattern in _UNNAMED.items():
        for match in pattern.finditer(text):
            yield *match.span(match.lastindex or 0), name


def masked(text: str) -> str:
    """Shell text or a message, for people to read."""
    for secret in {text[start:end] for start, end, _ in _spans(text)}:
        text = (
            text
            if re.fullmatch(r"\$(\w+|\{\w+\})|\$?[({].*|VALUE", secret)
            else text.replace(secret, REDACTED)
        )
    return text


class Secrets:
    """Makes a parameter with no default of each secret."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._by_value: dict[tuple[str, str], Parameter] = {}

    def take_out_of(self, step: Step) -> None:
        if step.kind == "shell":
            at = step.words.index(("-c",)) + 1
            code = sketch(step.words[at])
            step.words[at] = (masked(code),)
            for start, end, _ in _spans(code):
                self._state.secrets.add(literal(step.env.get(code[start:end].strip("${}"), ())) or "")
            if masked(code) != code:
                self._state.line = step.line
                self._state.todo(
                    f"a secret is written in this step; put a variable from its env in place of {REDACTED}"
                )
        else:
            step.words = self._from_words(step.words)
        step.stdin = step.stdin and self._from_words([step.stdin])[0]
        for name, value in step.env.items():
            written = literal(value)
            is_written = written not in (None, "", "true", "false") and (
                is_secret_name(name) or (step.kind == "shell" and written in self._state.secrets)
            )
            step.env[name] = (
                (Reference(Parameter(name if is_secret_name(name) else f"{name}_secret", secret=True)),)
                if is_written
                else self._from_words([value])[0]
            )

    def from_setting(self, key: str, value: Text) -> Text:
        return cut(self._from_words([text_of(f"{key}=", *value)])[0], len(key) + 1)

    def _from_words(self, words: list[Text]) -> list[Text]:
        spans = sorted(_spans(_GAP.join(map(sketch, words))))
        cleaned, offset = [], 0
        for word in words:
            size, parts, done = len(sketch(word)), list[str | Reference](), 0
            for start, end, name in spans:
                start, end = start - offset, min(end - offset, size)
                # All of an option's value is the secret, whatever characters it has.
                if start == 0 or re.fullmatch(r"[\w.-]+=", sketch(word)[: max(start, 0)]):
                    end = size
                if done <= start < size and (secret := literal(cut(word, start, end))):
                    parts += [*cut(word, done, start), Reference(self._parameter(name, secret))]
                    done = end
            cleaned.append(text_of(*parts, *cut(word, done)))
            offset += size + len(_GAP)
        return cleaned

    def _parameter(self, name: str, secret: str) -> Parameter:
        self._state.secrets.add(secret)
        others = sum(each == name for each, _ in self._by_value)
        key = f"{'other_' * others}{name}"
        return self._by_value.setdefault((name, secret), Parameter(key, secret=True))

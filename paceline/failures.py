"""Finds the cause in the text of a failure, which Spark buries under its own frames and wrappers.

It imports nothing else of Paceline.
"""

import re
from collections.abc import Iterator, Sequence

_SUMMARY_CHARACTERS = 400
# Room enough for a refusal that ends with its cure.
_MOST_CHARACTERS = 1000
_MOST_LINES = 15
_MOST_MESSAGE_LINES = 8
_MOST_FRAMES = 3

_TRACEBACK = "Traceback (most recent call last):"
_ENDING = re.compile(r"[^:]* (?:(?P<exit>exited with status) \d+|was killed by .*)\.")
_JAVA_EXCEPTION = re.compile(r'(?:: |Caused by: |Exception in thread "[^"]*" )((?:[\w$]+\.)+[\w$]+(?::.*)?)')
_PYTHON_EXCEPTION = re.compile(r"[\w.<>]+(?::.*)?")
_WRAPPING = re.compile(r"^pyspark\.errors\.[a-z_.]+|^.*Job aborted due to stage failure:.*? executor \w+\): ")
_FRAME = re.compile(r'  File "(?P<file>.*)", line \d+.*')
_LIBRARY = re.compile(r"(?:site|dist)-packages|/pyspark\.zip/|/py4j[^/]*/|/lib/python3[.\d]*/|^<")


def cause_of(error: str) -> str:
    """One line."""
    return _cut(next(iter(cause_first(error)), ""), _SUMMARY_CHARACTERS)


def led_by_cause(error: str) -> str:
    """The whole text, with the cause as its first line."""
    cause, *_ = cause_first(error) or [""]
    first, newline, rest = error.partition("\n")
    return f"{cause}{newline}{rest}" if first and cause.startswith(first) else f"{cause}\n{error}".strip()


def cause_first(error: str) -> list[str]:
    """A few lines: the cause, and then where in the user's code it arose."""
    lines = error.strip().splitlines()
    ending = _ENDING.match(lines[0]) if lines else None
    exceptions = list(_exceptions(lines))
    if not exceptions or (ending and not ending["exit"]):
        return [*map(_cut, _both_ends(lines))]
    cause, *rest = _message(lines, *exceptions[-1])
    return [*map(_cut, (f"{ending[0]} {cause}" if ending else cause, *rest, *_own_frames(lines)))]


def _exceptions(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The line that names each one. Python puts the fatal one last, and Java the root cause."""
    in_traceback = False
    for at, line in enumerate(lines):
        if line.endswith(_TRACEBACK):
            in_traceback = True
        elif java := _JAVA_EXCEPTION.fullmatch(line):
            yield at, java[1]
        elif in_traceback and line[:1].strip():
            in_traceback = False
            if _PYTHON_EXCEPTION.fullmatch(line):
                yield at, line


def _message(lines: Sequence[str], at: int, first: str) -> list[str]:
    said = [_WRAPPING.sub("", first).rstrip()]
    for line in lines[at + 1 : at + _MOST_MESSAGE_LINES]:
        if not line.strip() or line.startswith(("\t", "[...")) or said[-1].endswith(";"):  # then Spark's plan
            break
        said.append(line)
    return [f"{said[0]} {said[1].strip()}", *said[2:]] if said[0].endswith(":") and said[1:] else said


def _own_frames(lines: Sequence[str]) -> list[str]:
    """The innermost, each with its line of source."""
    frames = {
        line: [line, following] if following.startswith("    ") else [line]
        for line, following in zip(lines, [*lines[1:], ""], strict=True)
        if (frame := _FRAME.fullmatch(line)) and not _LIBRARY.search(frame["file"])
    }
    return [line for frame in list(frames.values())[-_MOST_FRAMES:] for line in frame]


def _both_ends(lines: Sequence[str]) -> Sequence[str]:
    """A program says why it failed last."""
    return lines if len(lines) <= _MOST_LINES + 1 else [lines[0], "[...]", *lines[1 - _MOST_LINES :]]


def _cut(line: str, limit: int = _MOST_CHARACTERS) -> str:
    return line if len(line) <= limit else f"{line[:limit]} [...]"

"""What is known of common programs: which are jobs, which wrap another, and what a few of them print."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from paceline.init.parse.arithmetic import calculate
from paceline.init.parse.words import MOST_ITEMS
from paceline.init.shell.dates import edit_date, read_date
from paceline.init.shell.state import State
from paceline.init.shell.values import Text, cut, join, known, literal, partition, sketch, text_of

JOB = re.compile(r"\bspark[23]?-(submit|sql)\b")
PRINTERS = {"echo", "printf", "date", "pwd", "clear", "tput", "hostname", "whoami", "logger"}
# They change nothing, so a `$(...)` of these alone need not become a step.
READERS = PRINTERS | {
    *(
        "awk",
        "base64",
        "rev",
        "basename",
        "bc",
        "cat",
        "cut",
        "dirname",
        "du",
        "expr",
        "grep",
        "head",
        "id",
        "jq",
        "ls",
        "nproc",
    ),
    *("readlink", "realpath", "sed", "seq", "sort", "tail", "tr", "uname", "uniq", "uuidgen", "wc", "which"),
}
_PROBE = re.compile(
    r"(\S*/)?(e?grep|pgrep|diff|cmp|ls|stat|which|type|hash|nc|ping|command -v)\b|.* -?(test|ls)\b"
)
_WRAPPERS = {"time", "nohup", "exec", "command", "env", "nice", "stdbuf", "timeout", "setsid", "ionice"}
_WRAPPER_OPTION = re.compile(
    r"-p|-v|-[oe][L0]|-[nc]?[0-9]+|--foreground|--preserve-status|--(kill-after|signal)=.+"
)
_LOG = re.compile(
    r"^/dev/(null|std(out|err)|tty)$|\.(log|err)(\.[^/]*)?$|(^|/)nohup\.out$"
    r"|(^|/)logs?/.*(\.out|\$)$|(?<![a-z])log(file)?([^a-z/][^/]*?)?(\.txt|\.out|(?<![a-z]))$|(^|/)log$",
    re.IGNORECASE,
)


@dataclass
class Call:
    """A command without the wrappers that only start it."""

    words: list[Text]
    env: dict[str, Text] = field(default_factory=dict)
    timeout: str | None = None
    wrappers: list[str] = field(default_factory=list)


def name_of(word: Text) -> str:
    return sketch(word).rpartition("/")[2]


def is_job(word: Text) -> bool:
    return JOB.fullmatch(name_of(word)) is not None and " " not in sketch(word)


def is_probe(words: Sequence[Text]) -> bool:
    """Whether its exit status is an answer, and not a failure."""
    return _PROBE.match(sketch(join(words))) is not None


def is_log(target: Text, written: str) -> bool:
    return bool(
        _LOG.search(sketch(target)) or re.fullmatch(r'"?\$\{?(\w*_)?LOG_?(FILE|PATH)?\}?"?', written, re.I)
    )


def unwrapped(words: Sequence[Text]) -> Call:
    call = Call(list(words))
    while len(call.words) > 1 and (wrapper := name_of(call.words[0])) in _WRAPPERS:
        rest, env = call.words[1:], {}
        while rest[1:] and wrapper != "command":
            name, value = partition(rest[0], "=")
            if wrapper == "env" and value is not None and sketch(name).isidentifier():
                env[sketch(name)] = value
            elif sketch(rest[0]) in ("-n", "-c", "-k", "-s") and wrapper != "exec":
                del rest[0]
            elif not _WRAPPER_OPTION.fullmatch(sketch(rest[0])):
                break
            del rest[0]
        limit = known(rest.pop(0)) if wrapper == "timeout" and rest else call.timeout
        if not rest or sketch(rest[0]).startswith("-") or (wrapper == "timeout" and not limit):
            break
        call = Call(rest, call.env | env, limit, [*call.wrappers, wrapper])
    return call


def printed_by(words: Sequence[Text], globs: Sequence[Text], state: State) -> Text | None:
    """What the command prints, without the last line end; None if that is not known."""
    name, arguments = name_of(words[0]), list(words[1:])
    if globs:
        return (
            _listed(name, arguments[0], state)
            if name in ("echo", "ls") and arguments == list(globs[:1])
            else None
        )
    if name == "date":
        return read_date(arguments, state)
    if name == "pwd":
        return (state.cwd,)
    if name == "echo":
        return None if arguments and re.fullmatch("-[neE]+", sketch(arguments[0])) else join(arguments)
    if name in ("dirname", "basename", "realpath", "readlink"):
        return _path_part(name, [each for each in arguments if each not in (("--",), ("-f",))], state)
    if name not in ("seq", "expr", "printf"):
        return None
    plain = [each for each in map(known, arguments) if each is not None]
    try:
        found = _calculated(name, plain) if plain and len(plain) == len(arguments) else None
    except (TypeError, ValueError):
        return None
    return None if found is None else text_of(found)


def filtered(text: Text, words: Sequence[Text]) -> Text | None:
    """What the plainest uses of `cut`, `tr` and `sed` make of the text."""
    command, written = literal(join(words)) or "", literal(text)
    if command in ("tr -d -", "sed s/-//g"):
        if written is None:
            return edit_date(text, lambda day: day.replace("-", ""), assume_iso=True)
        return text_of(written.replace("-", ""))
    if written is None:
        return None
    if (swap := re.fullmatch(r"tr ([^\\]) ([^\\])", command)) and swap[1] != "-":
        return text_of(written.replace(swap[1], swap[2]))
    if (column := re.fullmatch(r"cut -d ?(.) -f ?([1-9])", command)) and "\n" not in written:
        columns = written.split(column[1])
        return text_of(*columns[int(column[2]) - 1 :][:1]) if columns[1:] else text
    return None


def _listed(name: str, pattern: Text, state: State) -> Text | None:
    """Only JARs, since other files may be different each night."""
    written = known(pattern) or ""
    if not written.endswith(".jar") or not (found := sorted(glob.glob(written, root_dir=state.cwd))):
        return None
    state.note(f"{written} was matched against the files that are there now")
    return ((" " if name == "echo" else "\n").join(found),)


def _path_part(name: str, arguments: list[Text], state: State) -> Text | None:
    if not arguments or sketch(arguments[0]).startswith("-"):
        return None
    path, slash = arguments[0], sketch(arguments[0]).rstrip("/").rfind("/")
    if name == "dirname" and slash > 0 and all(each.isalnum() for each in sketch(path)[-1:]):
        return cut(path, 0, slash)
    written, suffix = known(path), known(join(arguments[1:]))
    if written is None or suffix is None:
        return None
    if name == "dirname":
        return (os.path.dirname(written.rstrip("/")) or ("/" if written.startswith("/") else "."),)
    if name == "basename":
        return text_of(os.path.basename(written.rstrip("/")).removesuffix(suffix))
    return (os.path.realpath(os.path.join(state.cwd, written)),)


def _calculated(name: str, arguments: list[str]) -> str | None:
    if name == "expr":
        number = calculate(" ".join(arguments), lambda _: None)
        return None if number is None else str(number)
    if name == "printf":
        layout, *values = arguments
        kinds = re.findall(r"%[0-9]*(.)", layout)
        if "\\" in layout or set(kinds) - {"s", "d"}:
            return None
        return layout % tuple(
            int(each, 0) if kind == "d" else each for kind, each in zip(kinds, values, strict=True)
        )
    bounds = arguments[1:] if arguments[0] == "-w" else arguments
    *first, last = map(int, bounds)
    start, step = (*first, 1, 1)[:2]
    numbers = range(start, last + (1 if step > 0 else -1), step)
    width = max(map(len, bounds)) if arguments[0] == "-w" else 0
    return "\n".join(str(each).zfill(width) for each in numbers) if len(numbers) <= MOST_ITEMS else None

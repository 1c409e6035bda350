"""Notes for a shell, which cannot be watched: what its words say of an output."""

import re
from collections.abc import Iterable, Iterator, Sequence

from paceline.dsl.pipeline import Application
from paceline.store.outputs.write_notes import Note, Op, StagedOutput

# Put for each way in which the text names the output.
_OUTPUT = "\0"
_WORDS = r"[^\n;&|]*?"
_PATH = r"\0(?P<part>/(?:\$\([^)]*\)|[^\s;&|),])*)?(?![^\s;&|),])"
_LAST = r"(?=[ \t]*(?:$|[\n;&|)]|\d?>))"
_TEST = r"(?:\[|\btest)\s+(?:!\s+)?-[defs]\s+"
_IDIOMS: tuple[tuple[Op, str], ...] = (
    ("append", r"(?:>>|\btee\s+(?:-a|--append))\s*@"),
    ("replace", r"(?<![>=-])>\s*@"),
    ("replace", rf"(?<!--)\brm\s{_WORDS}@"),
    ("replace", rf"\brsync\s{_WORDS}--delete{_WORDS}@{_LAST}"),
    ("replace", r"\bmkdir\s+@\s*&&"),
    ("marked", rf"(?:\btouch\s|>){_WORDS}@(?<=/_SUCCESS)"),
    ("update", r"\b(?:zip|tar\s+-?\w*[ru]\w*f)\s+(?:-\w+\s+)*@"),
    ("replace", r"\bfind\s+@(?:\s+-(?:mindepth 1|type f))*\s+-delete"),
    ("update", r"\b(?:sqlite3|duckdb)\s+(?:-\w+\s+)*@"),
    ("read", rf"{_TEST}@[\s\]]*(?:&&|;?\s*then)[\s{{]*(?:echo{_WORDS}[\n;&]+\s*)?exit(?:\s+0)?{_LAST}"),
    ("read", rf"{_TEST}@[\s\]]*(?:&&|;?\s*then)\s*(?:mv|cp|cat)\s+(?:-\w+\s+)*{_OUTPUT}"),
    # A command may start a Spark of its own.
    ("append", r"\.mode\(\s*append\s*\)(?:\s*\.\w+\([^()]*\))*?\s*\.\w+\(\s*@"),
    ("partitions", r"(?i:partitionOverwriteMode\W+dynamic)(?P<part>)"),
)
# For a Python that was not watched, as when the command gives it a PYTHONPATH of its own.
_PYTHON_IDIOMS: tuple[tuple[Op, str], ...] = (
    ("replace", r"(?m)(?:^|\bif (?:os\.path\.)?(?:exists|isdir)\(\0\):\s*)(?:shutil\.)?rmtree\(\s*@"),
    ("append", r"\bopen\(\s*@(?=\s*,\s*(?:mode\s*=\s*)?a)"),
)
_PUTS_IN_PLACE = rf"\b(?:cp\s+-\w*[rRa]|mv)\s{_WORDS}(?P<output>@){_LAST}"
_MAKES_FOLDER = rf"\bmkdir\s{_WORDS}{_OUTPUT}"
_START = r"\s*(?:\S*sh\s+-\w*c\s+)?(?:(?:then|do|if|else|[{(!])\s*)*"
_PREPARES = re.compile(
    rf"{_START}(?:(?:export |local |readonly )?\w+=\S*\s*$|"
    r"\[|(?:test|mkdir|touch|rm|find|echo|printf)\s|:?\s*>)"
)
_READS = rf"{_START}(?:z?cat|sort|tail|head|wc)\s(?:(?!-o\s)[^\n;&|>])*?@"
_FUNCTION = re.compile(r"(?s)(?:\(\)|\bfunction \w+)\s*\{.*?[\n;]\s*\}")
_STOPS_AT_ERRORS = re.compile(r"\b(?:set|(?:ba)?sh)\s+-[a-z]*e")
_SPARK_MODE = r"(?i)\bmode\W+(?:SaveMode\.)?{}\b"
_ASSIGNMENT = re.compile(r"(?<![\w-])(\w+) ?= ?(\0(?:/(?:\$\([^)]*\)|[^\s;&|)])*)?)(?=[ \t]*(?:$|[\n;#&]))")
_CONDITIONS = re.compile(
    r"(?m)(?:^|[;&|]|\bthen\b|\bdo\b|\s-\w*c\s)\s*(?:if\s(?P<test>[^\n;]*)(?=[\n;]\s*then\b)|fi\b)"
)
_COMMENT = re.compile(r"(?m)(?:^|[ \t])#[ !].*$|^[ \t]*#.*$")


def command_notes(
    application: Application, port: int, scripts: Sequence[str], new: Iterable[str], watched: Sequence[Note]
) -> list[Note]:
    """`scripts` are the texts of the files that the command names. `new` are the files that it left.

    `watched` is what its Pythons noted, which comes where the output is first handed to a program.
    """
    # What follows an inline script is no part of its last command.
    line = " ".join(f"{word}\n" if len(word.split()) > 1 else word for word in application.args)
    texts = [_marked(application, port, each) for each in (line, *scripts)]
    idioms = _IDIOMS if watched else (*_IDIOMS, *_PYTHON_IDIOMS)
    found = [(at >= _first_use(text), note) for text in texts for at, note in _notes_in(text, idioms)]
    notes = [*(note for late, note in found if not late), *watched, *(note for late, note in found if late)]
    appends, overwrites = (re.search(_SPARK_MODE.format(m), " ".join(texts)) for m in ("append", "overwrite"))
    if appends and not overwrites:  # however its Spark job came by the path
        notes += [Note("append", name.rpartition("/")[0]) for name in new if name.endswith("_SUCCESS")]
    return notes


def with_commands_read(notes: Sequence[Note], output: StagedOutput) -> Iterator[Note]:
    """Each command that a script ran is replaced by what its words say."""
    name = re.compile(rf"[^\s>]*{re.escape(output.mark + output.staged.name)}")
    for note in notes:
        if note.op == "command":
            said = _notes_in(name.sub(_OUTPUT, _unquoted(note.path)))
            yield from (Note(op, f"{output.staged}/{part}") for _, (op, part) in said)
        else:
            yield note


def _notes_in(text: str, idioms: Sequence[tuple[Op, str]] = _IDIOMS) -> list[tuple[int, Note]]:
    """Each with its place in the text."""
    found = [
        (match.start(), op, match["part"] or "")
        for op, pattern in idioms
        for match in re.finditer(pattern.replace("@", _PATH), text)
    ]
    if _STOPS_AT_ERRORS.search(text):
        made = re.finditer(rf"\bmkdir\s+{_PATH}[ \t]*(?:$|[\n;])", text)
        found += [(each.start(), "replace", each["part"] or "") for each in made]
    moves = list(re.finditer(_PUTS_IN_PLACE.replace("@", _PATH), text))
    if moves and (read := re.compile(_READS.replace("@", _PATH)).match(text, _first_use(text))):
        found.append((read.start(), "read", read["part"] or ""))
    if entered := re.search(rf"\bcd\s+{_PATH}(?P<rest>(?:(?!\bcd\s).)*)", text, re.DOTALL):
        for each in re.finditer(r"(?<![>=-])(>>?)\s*(\w[^\s;&|)]*)", entered["rest"]):
            op: Op = "append" if each[1] == ">>" else "replace"
            found.append((entered.start("rest") + each.start(), op, f"{entered['part'] or ''}/{each[2]}"))
    # Into a folder that is there, `mv` and `cp` add a file.
    if not re.search(_MAKES_FOLDER, text):
        found += [(each.start(), "replace", "") for each in moves if each["output"] == _OUTPUT]
    # A function is called later than it is written, perhaps after the file has been begun anew.
    called = {at for each in _FUNCTION.finditer(text) for at, _, _ in found if each.start() < at < each.end()}
    found = [(len(text) if op == "append" and at in called else at, op, part) for at, op, part in found]
    return [
        (at, Note(op, part.removesuffix("/*").strip("/")))
        for at, op, part in sorted(found)
        if op != "replace" or _happens_over_old_data(text, at)
    ]


def _first_use(text: str) -> int:
    """Where the first command starts that does more with the output than prepare for it."""
    uses = (each for each in re.finditer(r"[^\n;&|]+", text) if _OUTPUT in each[0])
    return next((each.start() for each in uses if not _PREPARES.match(each[0])), len(text))


def _happens_over_old_data(text: str, at: int) -> bool:
    """False under any condition but that the output is there."""
    tests: list[str] = []
    for each in _CONDITIONS.finditer(text[:at]):
        tests = tests[:-1] if each["test"] is None else [*tests, each["test"]]
    line = re.split(r"\n|;(?![^{]*\})", text[:at])[-1]
    is_there = rf"\s*(?:\[+|test)\s+-[defs]\s+{_OUTPUT}\S*[\s\]]*"
    if re.search(r"\btrap\s|\|\|", line):
        return False
    if guard := re.search(r"(?:\[|\btest\s)[^&]*(?=&&)", line):
        tests.append(guard[0])
    in_else = tests and re.search(r"\bel(?:se|if)\b(?!.*\bfi\b)", text[:at], re.DOTALL)
    return not in_else and all(re.fullmatch(is_there, each) for each in tests)


def _unquoted(text: str) -> str:
    return re.sub(r"""["']|\\\n""", "", text)


def _marked(application: Application, port: int, text: str) -> str:
    """With the mark for the template itself, the arguments and variables that hold it, and their aliases."""
    template, args = f"{{o{port}}}", application.args
    text = _unquoted(_COMMENT.sub("", text)).replace(template, _OUTPUT)
    given = {name: value for name, value in application.env.items() if isinstance(value, str)}
    values = {name: value for name, value in given.items() if value.startswith(template)}
    for place, word in enumerate(args):
        if word.startswith(template):
            number = place - _first_argument(args) + 1
            text = text.replace(f"sys.argv[{number}]", word.replace(template, _OUTPUT))
            option = re.escape(args[place - 1].lstrip("-"))
            parsed = re.search(rf"\b{option}(?:\|[\w-]+)?\)\s*(\w+)=\$\{{?(?:2|OPTARG)\}}?", text)
            if parsed and args[place - 1].startswith("-"):
                values[parsed[1]] = word
            else:
                values[str(number)] = word
    seen: set[str] = set()
    while values:
        for key, value in values.items():
            name = re.escape(key)
            variable = rf"\${name}\b|\$\{{+{name}(?:%/|:?[-?=][^}}]*)?\}}+|(?<=\(){name}(?=[,)])(?<!\d)"
            text = value.replace(template, _OUTPUT).join(re.split(variable, text))
        seen.update(values)
        values = {name: value for name, value in _ASSIGNMENT.findall(text) if name not in seen}
    return text


def _first_argument(args: Sequence[str]) -> int:
    """The place of the word that a script knows as $1, or as sys.argv[1]."""
    program = args[0].rpartition("/")[2]
    if inline := next((n for n, word in enumerate(args[1:4], 1) if re.fullmatch(r"-[a-z]*c", word)), None):
        return inline + (2 if program.startswith("python") else 3)
    scripts = (n + 1 for n, word in enumerate(args) if word.endswith((".py", ".sh")))
    return next(scripts, 2 if re.fullmatch(r"(?:ba|da|k|z)?sh|python[\d.]*", program) else 1)

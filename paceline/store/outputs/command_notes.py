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
    ("replace", r"(?<!>)>\s*@"),
    ("replace", rf"\b(?:rm\s|mkdir\s+(?!-\w*p|--parents)|rsync\s{_WORDS}--delete){_WORDS}@"),
    ("replace", r"\bfind\s+@(?:\s+-(?:mindepth 1|type f))*\s+-delete"),
    ("replace", r"\brmtree\(\s*@"),
    ("update", r"\b(?:sqlite3|duckdb)\s+(?:-\w+\s+)*@"),
    ("read", rf"{_TEST}@[\s\]]*(?:&&|;?\s*then)[\s{{]*(?:echo{_WORDS}[\n;&]+\s*)?exit(?:\s+0)?{_LAST}"),
    ("read", rf"{_TEST}@[\s\]]*(?:&&|;?\s*then)\s*(?:mv|cp|cat)\s+(?:-\w+\s+)*{_OUTPUT}"),
    ("append", r"\bopen\(\s*@(?=\s*,\s*(?:mode\s*=\s*)?a)"),
    # A command may start a Spark of its own.
    ("append", r"\.mode\(\s*append\s*\)(?:\s*\.\w+\([^()]*\))*?\s*\.\w+\(\s*@"),
    ("partitions", r"(?i:partitionOverwriteMode\W+dynamic)(?P<part>)"),
)
_PUTS_IN_PLACE = rf"\b(?:cp\s+-\w*[rRa]|mv)\s{_WORDS}(?P<output>@){_LAST}"
_MAKES_FOLDER = rf"\bmkdir\s{_WORDS}{_OUTPUT}"
_SPARK_MODE = r"(?i)\bmode\W+(?:SaveMode\.)?{}\b"
_ASSIGNMENT = re.compile(r"(?<![\w-])(\w+) ?= ?(\0(?:/(?:\$\([^)]*\)|[^\s;&|)])*)?)(?=[ \t]*(?:$|[\n;#&]))")
_CONDITIONS = re.compile(
    r"(?m)(?:^|[;&|]|\bthen\b|\bdo\b|\s-\w*c\s)\s*(?:if\s(?P<test>[^\n;]*)(?=[\n;]\s*then\b)|fi\b)"
)
_COMMENT = re.compile(r"(?m)(?:^|[ \t])#[ !].*$|^[ \t]*#.*$")


def command_notes(
    application: Application, port: int, scripts: Sequence[str], new: Iterable[str]
) -> list[Note]:
    """`scripts` are the texts of the files that the command names. `new` are the files that it left."""
    texts = [_marked(application, port, each) for each in (" ".join(application.args), *scripts)]
    notes = [note for text in texts for note in _notes_in(text)]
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
            yield from (Note(op, f"{output.staged}/{part}") for op, part in said)
        else:
            yield note


def _notes_in(text: str) -> list[Note]:
    found = [
        (match.start(), op, match["part"] or "")
        for op, pattern in _IDIOMS
        for match in re.finditer(pattern.replace("@", _PATH), text)
    ]
    # Into a folder that is there, `mv` and `cp` add a file.
    if not re.search(_MAKES_FOLDER, text):
        moves = re.finditer(_PUTS_IN_PLACE.replace("@", _PATH), text)
        found += [(each.start(), "replace", "") for each in moves if each["output"] == _OUTPUT]
    return [
        Note(op, part.strip("/").removesuffix("/*") if part.strip("/") != "*" else "")
        for at, op, part in sorted(found)
        if op != "replace" or _happens_over_old_data(text, at)
    ]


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

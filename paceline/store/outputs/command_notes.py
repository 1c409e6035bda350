"""Notes for a command, which cannot be watched: what its own words and scripts say of an output."""

import re
from collections.abc import Iterable, Sequence

from paceline.dsl.pipeline import Application
from paceline.store.outputs.write_notes import Note, Op

_WORDS = r"[^\n;&|]*?"
_PART = r"""["']?(?P<part>/[^\s"';&|)]*)?"""
# @ stands for any way in which the text names the output.
_IDIOMS: tuple[tuple[Op, str], ...] = (
    ("append", r"""(?:>>|\btee\s+(?:-a|--append))\s*["']?@"""),
    ("replace", r"""(?<!>)>\s*["']?@"""),
    ("replace", rf"\b(?:rm\s|mkdir\s+(?!-\w*p|--parents)|rsync\s{_WORDS}--delete){_WORDS}@"),
    ("replace", rf"\b(?:cp\s+-\w*[rRa]|mv)\s{_WORDS}@"),
    ("append", r"""\bopen\(\s*@(?=\s*,\s*(?:mode\s*=\s*)?["']a)"""),
    # A command may start a Spark of its own.
    ("append", r"""\.mode\(\s*["']append["']\s*\)(?:\s*\.\w+\([^()]*\))*?\s*\.\w+\(\s*@"""),
    ("partitions", r"(?i:partitionOverwriteMode\W+dynamic)(?P<part>)"),
)
_PYTHON_AFRESH = re.compile(r"\brmtree\(|\b(?:makedirs|mkdir|copytree)\((?![^\n;]*exist_ok\s*=\s*True)")


def command_notes(application: Application, port: int, scripts: Sequence[str]) -> list[Note]:
    """`scripts` are the texts of the files that the command names."""
    notes = []
    for text in (" ".join(application.args), *scripts):
        names = f"(?:{'|'.join(_names_for(application, port, text))}){_PART}"
        found = [
            (match.start(), Note(op, (match["part"] or "").strip("/").removesuffix("*").strip("/")))
            for op, pattern in _IDIOMS
            for match in re.finditer(pattern.replace("@", names), text)
        ]
        notes += [note for _, note in sorted(found)]
        if _PYTHON_AFRESH.search(text) and not re.search(
            r"\b(?:exists|isdir)\((?!.*rmtree)", text, re.DOTALL
        ):
            notes.append(Note("replace", ""))
    return notes


def _names_for(application: Application, port: int, text: str) -> Iterable[str]:
    """Patterns for the template itself, the arguments and variables that hold it, and their aliases."""
    template = f"{{o{port}}}"
    first = _first_argument(application.args)
    numbers = [n - first + 1 for n, word in enumerate(application.args) if word == template]
    variables = [*map(str, numbers), *(name for name, value in application.env.items() if value == template)]
    names = [re.escape(template), *map(_variable, variables), *(rf"sys\.argv\[{n}\]" for n in numbers)]
    aliases = re.findall(rf"""\b(\w+)\s*=\s*["']?(?:{"|".join(names)})["']?\s*(?:;|$)""", text, re.MULTILINE)
    return [*names, *map(_variable, aliases), *(rf"(?<=\(){alias}\b" for alias in aliases)]


def _first_argument(args: Sequence[str]) -> int:
    """The place of the word that a script knows as $1, or as sys.argv[1]."""
    program = args[0].rpartition("/")[2]
    if "-c" in args[1:2]:
        return 3 if program.startswith("python") else 4
    scripts = (n + 1 for n, word in enumerate(args) if word.endswith((".py", ".sh")))
    return next(scripts, 2 if re.fullmatch(r"(?:ba|da|k|z)?sh|python[\d.]*", program) else 1)


def _variable(name: str) -> str:
    return rf"\$(?:{re.escape(name)}\b|\{{+{re.escape(name)}\}}+)"

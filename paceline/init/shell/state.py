"""What the shell would know at one point of a script, and the steps that it would have run by then."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal

from paceline.init.parse.syntax import Function
from paceline.init.shell.values import Array, Parameter, Reference, Text


class Status(Enum):
    """What is known of an exit status."""

    TRUE = auto()
    FALSE = auto()
    STEP = auto()  # That of a step which is meant to succeed.
    NOT_STEP = auto()
    ARGUMENT = auto()  # It depends on whether the caller gave a value.
    UNKNOWN = auto()

    def negated(self) -> "Status":
        pairs = {Status.TRUE: Status.FALSE, Status.STEP: Status.NOT_STEP}
        return (pairs | {second: first for first, second in pairs.items()}).get(self, self)


@dataclass(eq=False)
class Step:
    """A job is spark-submit or spark-sql. A `shell` step is a part of the script, for bash to run."""

    kind: Literal["job", "command", "shell"]
    line: int
    words: list[Text]
    cwd: str
    env: dict[str, Text]
    after: tuple["Step", ...]
    labels: tuple[str, ...]
    stdin: Text | None = None
    timeout: str | None = None
    globs: tuple[Text, ...] = ()
    called_at: int | None = None


@dataclass(frozen=True)
class Note:
    """Something that the pipeline does otherwise than the script. A `todo` is left for a person."""

    line: int
    message: str
    todo: bool = False


@dataclass
class State:
    """`given` are values that are fixed for this reading, by the script's names for them.

    The last of `arguments` may stand for all the script's remaining arguments; see `remaining`.
    """

    script: str
    cwd: str
    given: Mapping[str, str]
    arguments: list[Text]
    variables: dict[str, Text | Array] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)
    shadowed: dict[str, Text | Array | None] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    options: set[str] = field(default_factory=set)
    folders: list[str] = field(default_factory=list)
    status: Status = Status.TRUE
    jump: Literal["exit", "fail", "return", "break", "continue"] | None = None
    line: int = 1
    labels: tuple[str, ...] = ()
    tested: list[Text] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    last: tuple[Step, ...] = ()
    background: list[tuple[Step, ...]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    names: dict[Parameter, str] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)
    logs: set[Text] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    zones: set[str] = field(default_factory=set)

    def fork(self) -> "State":
        """What a branch that is left out shows of secrets, and of the use of `given`, still counts."""
        twin = copy(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | list | set) and name not in ("secrets", "used"):
                setattr(twin, name, value.copy())
        return twin

    def become(self, other: "State") -> None:
        vars(self).update(vars(other.fork()))

    @contextmanager
    def subshell(self) -> Iterator[None]:
        """Only steps, notes and the exit status outlast it."""
        outer = self.fork()
        yield
        self.status = Status.FALSE if self.jump == "fail" else self.status
        for name in (
            "script",
            "cwd",
            "arguments",
            "variables",
            "exported",
            "functions",
            "options",
            "jump",
            "line",
        ):
            setattr(self, name, getattr(outer, name))

    def jobs_since(self, count: int) -> bool:
        return any(step.kind == "job" for step in self.steps[count:])

    def note(self, message: str) -> None:
        self.notes.append(Note(self.line, message))

    def todo(self, message: str) -> None:
        self.notes.append(Note(self.line, message, todo=True))

    def environment(self) -> dict[str, Text]:
        return {
            name: value
            for name, value in self.variables.items()
            if name in self.exported and isinstance(value, tuple)
        }

    def add_step(
        self, kind: Literal["job", "command", "shell"], words: list[Text], env: dict[str, Text]
    ) -> Step:
        step = Step(kind, self.line, words, self.cwd, self.environment() | env, self.last, self.labels)
        self.steps.append(step)
        self.last, self.status = (step,), Status.STEP
        return step


def remaining(first: int) -> Text:
    """Stands for the script's arguments from this one on, however many there are."""
    return (Reference(Parameter("@", source=str(first))),)


def first_remaining(text: Text) -> int | None:
    match text:
        case (Reference(Parameter("@", source=first)),):
            return int(first)
    return None

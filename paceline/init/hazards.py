"""Differences between the script and the pipeline that show only once all the steps are known."""

import re

from paceline.init.draft import Draft
from paceline.init.shell.fragments import WRITTEN
from paceline.init.shell.programs import name_of
from paceline.init.shell.state import Note, Step
from paceline.init.shell.values import Text, sketch

_ONLY_PREPARES = re.compile(r"(\S*/)?(mkdir|touch|rm|chmod|chown)\b")


def note_hazards(draft: Draft) -> None:
    state = draft.state
    if state.steps[1:] and "errexit" not in state.options:
        state.notes.append(Note(0, "a step that fails now stops those after it, as under `set -e`"))
    if state.steps and not state.jobs_since(0):
        state.notes.append(
            Note(0, "no spark-submit or spark-sql was found, so every step is a plain command")
        )
    awaited = {*state.last, *(each for step in state.steps for each in step.after)}
    for step in state.steps:
        if step not in awaited:
            draft.note(step, "the script did not wait for this, and the run does")
        if any(_reads(step, log) for log in state.logs if not sketch(log).startswith("/dev/")):
            draft.todo(
                step, "it uses a log file that is no longer written; `paceline logs` prints each step's"
            )


def _reads(step: Step, log: Text) -> bool:
    name = name_of(log)
    if step.kind != "shell":
        is_named = any(word == log or ("$" not in name and name_of(word) == name) for word in step.words)
        return is_named and not _ONLY_PREPARES.match(sketch(step.words[0]))
    code = WRITTEN.sub("", sketch(step.words[step.words.index(("-c",)) + 1]))
    spellings = [rf"\$\{{?{variable}\b" for variable, value in step.env.items() if value == log]
    spellings += [] if "$" in name else [rf"(?<![\w.-]){re.escape(name)}(?![\w.-])"]
    return not _ONLY_PREPARES.match(code) and any(re.search(each, code) for each in spellings)

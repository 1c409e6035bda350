"""Picks the runner for an application."""

from collections.abc import Callable

from paceline.actors.runners.base import Runner
from paceline.actors.runners.command import CommandRunner
from paceline.actors.runners.shared import JarRunner, PythonRunner, RRunner, SqlRunner
from paceline.actors.runners.submit import OwnSession, SubmitRunner
from paceline.actors.runners.transfer import TransferRunner
from paceline.dsl.pipeline import Application

_BY_KIND: dict[str, Callable[[Application, str], Runner]] = {
    "python": PythonRunner,
    "r": RRunner,
    "sql": SqlRunner,
    "jar": JarRunner,
    "command": CommandRunner,
    "transfer": TransferRunner,
}


def runner_for(application: Application, tag: str, own_session: OwnSession | None) -> Runner:
    if own_session:
        return SubmitRunner(application, tag, own_session)
    return _BY_KIND[application.kind](application, tag)

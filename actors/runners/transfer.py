"""Runs a transfer, in the actor's own process."""

from collections.abc import Mapping
from functools import partial

from paceline.actors.runners.base import Runner, Turn
from paceline.actors.runners.ending import say
from paceline.dsl.clusters.transfers import copied_part
from paceline.dsl.pipeline import Application, DirectInput
from paceline.store.transfer.copying import transfer


class TransferRunner(Runner):
    def __init__(self, application: Application, tag: str) -> None:
        self._application = application

    def prepare(self, environment: Mapping[str, str] | None) -> None:
        pass

    def run(self, turn: Turn) -> str | None:
        port, output, storages = self._application.inputs[0], self._application.outputs[0], turn.spec.storages
        assert storages
        given, staged = turn.invocation.args
        source, only = copied_part(port) if isinstance(port, DirectInput) else (given, None)
        try:
            paths = storages.at(source), storages.at(staged), storages.at(output.location).real()
            transfer(*paths, only=only, say=partial(say, turn.spec.log))
        except OSError as error:
            place = f" ({error.filename})" if error.filename not in (None, source) else ""
            return f"{given} could not be copied: {error.strerror or error}{place}."
        return None

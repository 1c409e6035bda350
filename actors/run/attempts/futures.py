"""The futures between applications. The coordinator owns them, so they outlive any actor."""

from collections.abc import Sequence

from paceline.actors.backend import Backend, Future
from paceline.dsl.pipeline import Application, Edge
from paceline.store.run_store import OutputRecord


class Futures:
    """For each application, those of its latest attempt: one for each output, then `done`."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._of: dict[str, Sequence[Future[object]]] = {}
        self._early: dict[Edge, Future[object]] = {}

    def copy(self) -> "Futures":
        copy = Futures(self._backend)
        copy._of = dict(self._of)
        return copy

    def promise(self, application_id: str, futures: Sequence[Future[object]]) -> None:
        self._of[application_id] = futures

    def fulfil(self, application_id: str, records: Sequence[OutputRecord]) -> None:
        """For outputs that exist already."""
        self._of[application_id] = [self._backend.resolved(value) for value in (*records, None)]

    def fulfil_early(self, application_id: str, port: int, record: OutputRecord) -> None:
        """Stands in for one future while its attempt is still running."""
        self._early[Edge(application_id, port)] = self._backend.resolved(record)

    def withdraw_early(self, application_id: str) -> None:
        self._early = {
            edge: future for edge, future in self._early.items() if edge.producer != application_id
        }

    def awaited_by(self, application: Application, *, early: bool) -> list[Future[object]]:
        """Only an attempt that starts early may be given early outputs: their producer may yet fail."""
        standing_in = self._early if early else {}
        edges = [port for port in application.inputs if isinstance(port, Edge)]
        return [
            *(standing_in.get(edge) or self._of[edge.producer][edge.port - 1] for edge in edges),
            *(self._of[earlier][-1] for earlier in application.after),
        ]

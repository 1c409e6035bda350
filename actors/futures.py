"""The futures between applications. The driver owns them, so they outlive any actor."""

from collections.abc import Sequence
from typing import Any

import ray

from paceline.dsl.graph import Application, Edge
from paceline.store.ledger import OutputRecord


class Futures:
    """For each application, those of its latest attempt: one for each output, then `done`."""

    def __init__(self) -> None:
        self._of: dict[str, Sequence[Any]] = {}

    def promise(self, application_id: str, futures: Sequence[Any]) -> None:
        self._of[application_id] = futures

    def fulfil(self, application_id: str, records: Sequence[OutputRecord]) -> None:
        """For outputs that exist already."""
        self._of[application_id] = [ray.put(value) for value in (*records, None)]

    def awaited_by(self, application: Application) -> list[Any]:
        edges = [port for port in application.inputs if isinstance(port, Edge)]
        return [
            *(self._of[edge.producer][edge.port - 1] for edge in edges),
            *(self._of[earlier][-1] for earlier in application.after),
        ]

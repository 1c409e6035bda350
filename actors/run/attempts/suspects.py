"""Finds out which application exhausted a shared driver's heap, by running each that was there alone."""

import asyncio
from collections.abc import Awaitable, Callable


class Suspects:
    """Of one cluster's session. An attempt must `enter` before its script runs."""

    def __init__(self) -> None:
        self._suspects: set[str] = set()
        self._inside: set[str] = set()
        self._left = asyncio.Event()

    async def enter(self, application: str, wait: Callable[[Awaitable[object]], Awaitable[object]]) -> None:
        """`wait` may raise, and the application has then not entered."""
        while self._inside and not self._suspects.isdisjoint((application, *self._inside)):
            self._left.clear()
            await wait(self._left.wait())
        self._inside.add(application)

    def leave(self, application: str) -> None:
        self._inside.discard(application)
        self._left.set()

    def accuse(self, application: str) -> bool:
        """For each that was inside when the heap ran out. True if it has now done that alone."""
        is_guilty = application in self._suspects
        self._suspects.add(application)
        return is_guilty

"""An event loop whose clock jumps to the next timer, so that a run of minutes takes milliseconds."""

import asyncio
import contextlib

from paceline.system.clock import Clock


class Hang(AssertionError):
    pass


class VirtualLoop(asyncio.BaseEventLoop):
    """It has no sockets and no threads. It raises `Hang` if nothing can happen any more, or at `limit`."""

    def __init__(self, limit):
        super().__init__()
        self.now, self._limit = 0.0, limit
        self._selector = self  # asyncio waits by calling `select` on this

    def time(self):
        return self.now

    def select(self, timeout):
        if timeout is None or self.now > self._limit:
            raise Hang(f"the run is still going after {self.now:.0f} s")
        self.now += timeout

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass

    def abandon(self):
        """Ends every task, as the end of their process would."""
        self._limit = float("inf")
        self.set_exception_handler(lambda *_: None)
        while tasks := asyncio.all_tasks(self):
            for task in tasks:
                task.cancel()
            self.call_soon(self.stop)
            with contextlib.suppress(SystemExit):
                self.run_forever()
        self.close()


class VirtualClock(Clock):
    def __init__(self, loop):
        super().__init__(0.0)
        object.__setattr__(self, "loop", loop)

    def now(self):
        return self.loop.now

"""Ctrl-C and its kin: noted, so that they never cut a clean-up in half, but able to end a long wait."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_POLL = 0.05


class Interrupted(KeyboardInterrupt):
    """Raised only within `Signals.interruptible`."""


class Signals:
    def __init__(self) -> None:
        self.received: list[signal.Signals] = []
        self._overdue = False

    @property
    def reason(self) -> str:
        return f"interrupted by {self.received[0].name}"

    @contextlib.contextmanager
    def interruptible(self, grace: float) -> Iterator[None]:
        """Once there is a signal, the block has `grace` seconds left. A repeated signal ends it at once."""
        done = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(done, grace, len(self.received)), daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            self._overdue = False

    def note(self, number: int, _frame: object) -> None:
        if self._overdue:
            self._overdue = False
            raise Interrupted
        self.received.append(signal.Signals(number))

    def _watch(self, done: threading.Event, grace: float, earlier: int) -> None:
        noticed_at = None
        while not done.wait(_POLL):
            if not self.received:
                continue
            noticed_at = noticed_at or time.monotonic()
            if len(self.received) > max(1, earlier) or time.monotonic() - noticed_at >= grace:
                self._overdue = True
                # Only a signal wakes the main thread from a system call, such as the wait for a lock.
                signal.pthread_kill(threading.main_thread().ident or 0, self.received[0])
                return


@contextlib.contextmanager
def noting_signals() -> Iterator[Signals]:
    """Off the main thread, none is ever received."""
    signals = Signals()
    on_main_thread = threading.current_thread() is threading.main_thread()
    # A shell ignores SIGINT for all that it starts in the background, but under nohup SIGHUP is meant.
    nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    wanted = [each for each in _SIGNALS if not (nohup and each == signal.SIGHUP)]
    ours = [each for each in wanted if on_main_thread and signal.getsignal(each) is not None]
    before = {each: signal.signal(each, signals.note) for each in ours}
    try:
        yield signals
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def die_of_signals() -> None:
    """Takes back the handlers that a library has installed."""
    for each in _SIGNALS:
        signal.signal(each, signal.SIG_DFL)

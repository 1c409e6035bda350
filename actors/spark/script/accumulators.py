"""Accumulators whose updates arrive on a thread of their own, and are awaited where they are read.

The other half is AccumulatorUpdates.java.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

from pyspark import Accumulator


def await_updates_when_read(jvm_tenant: Callable[[], Any]) -> None:
    def when_up_to_date(method: Any) -> Any:
        @functools.wraps(method)  # so that `counter.add` is pickled by its name
        def wait_and_call(*arguments: Any) -> Any:
            if not _is_delivering():
                jvm_tenant().awaitAccumulators()
            return method(*arguments)

        return wait_and_call

    kind: Any = Accumulator
    kind.value = property(when_up_to_date(kind.value.fget), when_up_to_date(kind.value.fset))
    kind.__str__, kind.__repr__ = when_up_to_date(kind.__str__), when_up_to_date(kind.__repr__)
    kind.add = when_up_to_date(kind.add)


def _is_delivering() -> bool:
    """Updates are added on the thread of PySpark's accumulator server, which must not wait for itself."""
    target = getattr(threading.current_thread(), "_target", None)
    return type(getattr(target, "__self__", None)).__module__ == Accumulator.__module__

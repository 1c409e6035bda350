"""What the dispatcher asks of a policy, and the choice of optional work that policies share."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from paceline.controller.schedule.certificate import Certificate
from paceline.controller.state.remaining import TOLERANCE, RemainingWork, with_descendants
from paceline.controller.workload import Option

RESTORING_WORK = 2000


@dataclass(frozen=True)
class Intent:
    """`order` lists the tasks that are meant to run, the most pressing first.

    The certificate need not cover the optional tasks in `uncovered`. `hint` is an order that it may try.
    The tasks in `waiting` are better started later, even if a slot stays idle.
    """

    order: Sequence[int]
    uncovered: Collection[int] = ()
    hint: Sequence[int] = ()
    waiting: Collection[int] = ()


class Policy(Protocol):
    """`rationale` says why it picks a level, in words that follow the level's name."""

    rationale: str

    def intend(self, remaining: RemainingWork, certificate: Certificate) -> Intent:
        """Called at every event at which the certificate covers the required work."""

    def preferences(self, remaining: RemainingWork, certificate: Certificate, task: int) -> Iterator[Option]:
        """The levels at which to start this task now, the most wanted first."""


def by_worth(remaining: RemainingWork, optional: Collection[int]) -> list[int]:
    """Optional tasks, led by those that bring the most value for each second, with all that needs them."""

    def worth(root: int) -> float:
        fallbacks = [remaining.options[task][0] for task in sorted(with_descendants(remaining.tasks, [root]))]
        return sum(each.value for each in fallbacks) / (sum(each.worst for each in fallbacks) + TOLERANCE)

    return sorted(sorted(optional), key=worth, reverse=True)


def shed(remaining: RemainingWork, certificate: Certificate, earlier: Collection[int]) -> frozenset[int]:
    """The optional tasks to leave out, for now, so that the rest fits at the fallback levels."""
    if not remaining.optional or certificate.cover(remaining):
        return frozenset()
    left_out = remaining.optional.intersection(earlier)
    if not certificate.cover(remaining.without(left_out)):
        left_out = remaining.optional
    return _restored(remaining, certificate, left_out)


def _restored(remaining: RemainingWork, certificate: Certificate, left_out: frozenset[int]) -> frozenset[int]:
    """Take back what fits. A task waits its turn for as long as something that it needs is left out."""
    patience = 1 + RESTORING_WORK // len(remaining.pending)
    tasks, untried = remaining.tasks, by_worth(remaining, left_out)
    while patience:
        children = [child for task in left_out for child in tasks[task].children if tasks[child].selected]
        blocked = with_descendants(tasks, children)
        task = next((each for each in untried if each not in blocked), None)
        if task is None:
            break
        untried.remove(task)
        if certificate.cover(remaining.without(left_out - {task})):
            left_out -= {task}
        else:
            patience -= 1
    return left_out

"""Chooses which stored results to keep, and which to make again at a higher level."""

from collections.abc import Mapping, Sequence

from paceline.controller.board import Board
from paceline.controller.outlook import with_descendants
from paceline.controller.workload import Option, Task


def reusable(tasks: Sequence[Task]) -> dict[int, int]:
    """The stored level of each selected task that nothing upstream forces to run."""
    levels: dict[int, int] = {}
    for index, task in enumerate(tasks):
        stands = all(parent in levels or not tasks[parent].selected for parent in task.parents)
        if task.selected and task.stored is not None and stands:
            levels[index] = task.stored
    return levels


def choose_upgrades(board: Board, stored: Mapping[int, int], now: float) -> dict[int, Sequence[Option]]:
    """The stored tasks to run again, each with the levels that are then open to it."""
    tasks = board.tasks
    if not board.workload.upgrade or board.workload.paced:
        return {}
    roots = [task for task, level in stored.items() if tasks[task].options[0].level > level]
    return {task: tasks[task].options for task in with_descendants(tasks, roots) if task in stored}

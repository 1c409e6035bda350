"""Tells where each of a script's functions ran, and why. A label names the functions of one UDF or chain."""

from collections import Counter, defaultdict

from paceline.wording import counted


class FunctionLog:
    """A chain of PySpark's own functions has an empty label, and is left out."""

    def __init__(self) -> None:
        self._movable: dict[str, None] = {}
        self._staying: dict[tuple[str, str], None] = {}
        self._began: Counter[str] = Counter()
        self._left: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def can_move(self, label: str) -> None:
        self._movable[label] = None

    def stays(self, label: str, reason: str) -> None:
        self._staying[label, reason] = None

    def add_notes(self, notes: list[str]) -> None:
        """As Functions.java writes them."""
        for count, label, event, reason in (line.split("\t") for line in notes):
            if event == "began":
                self._began[label] += int(count)
            elif event == "left":
                self._left[label][reason] += int(count)
            else:
                self.stays(label, reason)

    def has_movable(self) -> bool:
        return any(self._movable)

    def lines(self) -> list[str]:
        lines = []
        for label in filter(None, self._movable):
            left = self._left[label]
            if whole := self._began[label] - left.total():
                lines.append(f"{label} ran in the JVM in {counted(whole, 'task')}.")
            for reason, count in left.most_common(3):
                lines.append(f"{label} went on in CPython in {counted(count, 'task')}, because {reason}.")
        lines += [f"{label} stayed in CPython, because {reason}." for label, reason in self._staying if label]
        return lines

"""What a run set out to do: its graph, its levels and all that the controller knew. Reports read it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from paceline.controller.distribution import Distribution
from paceline.controller.timing import Timing
from paceline.controller.workload import Option, Task, Workload
from paceline.dsl.pipeline import Level, Pipeline
from paceline.dsl.secrets import REDACTED, looks_secret, redact
from paceline.store.packing import build, read_document, write_document

_FILE = "outline.msgpack"


@dataclass(frozen=True)
class Outline:
    """`settings` gives each application's levels as text. The plan follows from `workload` by simulation."""

    FORMAT: ClassVar[str] = "paceline-outline"
    VERSION: ClassVar[int] = 1

    settings: Mapping[str, tuple[str, ...]]
    workload: Workload


def outline_of(pipeline: Pipeline, workload: Workload, secrets: frozenset[str]) -> Outline:
    settings = {
        application.id: tuple(redact(_setting(level), secrets) for level in application.levels)
        for application in pipeline.applications
    }
    return Outline(settings, replace(workload, estimator=None))


def write_outline(run_folder: Path, outline: Outline) -> None:
    write_document(outline, run_folder / _FILE)


def read_outline(run_folder: Path) -> Outline | None:
    """None if it is absent or damaged."""
    stored: Any = read_document(Outline, run_folder / _FILE)
    try:
        return replace(stored, workload=_workload(stored.workload)) if stored else None
    except (TypeError, KeyError):
        return None


def _setting(level: Level) -> str:
    if not isinstance(level, Mapping):
        return str(level)
    return ", ".join(f"{name}={REDACTED if looks_secret(name) else value}" for name, value in level.items())


def _workload(stored: dict[str, Any]) -> Workload:
    tasks = tuple(map(_task, stored["tasks"]))
    start_up = stored["start_up"] and build(Timing, _with_distribution(stored["start_up"]))
    return build(Workload, stored | {"tasks": tasks, "start_up": start_up})


def _task(stored: dict[str, Any]) -> Task:
    options = tuple(build(Option, _with_distribution(option)) for option in stored["options"])
    early_ports = {parent: frozenset(ports) for parent, ports in stored.get("early_ports", {}).items()}
    return build(Task, stored | {"options": options, "early_ports": early_ports})


def _with_distribution(times: dict[str, Any]) -> dict[str, Any]:
    stored = times.get("distribution")
    return times | {"distribution": stored and build(Distribution, stored)}

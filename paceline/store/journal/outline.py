"""What a run set out to do: its graph, its levels and all that the controller knew. Reports read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from paceline.controller.distribution import Distribution
from paceline.controller.sizing.scaling import Prices, Scaling, Sizing
from paceline.controller.timing import Timing
from paceline.controller.workload import Cluster, Option, Site, Task, Workload
from paceline.dsl.pipeline import Level, Pipeline
from paceline.dsl.secrets import REDACTED, looks_secret, redact
from paceline.store.packing import build, read_document, write_document

_FILE = "outline.msgpack"


@dataclass(frozen=True)
class Outline:
    """`settings` gives each application's levels as text. The plan follows from `workload` by simulation.

    `transfers` has the ids of those that each application may need.
    """

    FORMAT: ClassVar[str] = "paceline-outline"
    VERSION: ClassVar[int] = 1

    settings: Mapping[str, tuple[str, ...]]
    workload: Workload
    transfers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


def outline_of(pipeline: Pipeline, workload: Workload, secrets: frozenset[str]) -> Outline:
    settings = {
        application.id: tuple(redact(_setting(level), secrets) for level in application.levels)
        for application in pipeline.applications
    }
    transfers = {each.id: each.transfer_ids for each in pipeline.applications if each.transfers}
    return Outline(settings, replace(workload, estimator=None), transfers)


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
    clusters = tuple(build(Cluster, _with_start_up(each)) for each in stored.get("clusters", ()))
    sizing = stored.get("sizing") and _sizing(stored["sizing"])
    return build(Workload, _with_start_up(stored) | {"tasks": tasks, "clusters": clusters, "sizing": sizing})


def _sizing(stored: dict[str, Any]) -> Sizing:
    time_to_add = build(Timing, _with_distribution(stored["time_to_add"]))
    return build(Sizing, stored | {"time_to_add": time_to_add, "prices": build(Prices, stored["prices"])})


def _task(stored: dict[str, Any]) -> Task:
    sites = tuple(build(Site, _with_options(site)) for site in stored.get("sites", ()))
    early_ports = {parent: frozenset(ports) for parent, ports in stored.get("early_ports", {}).items()}
    stored = stored | {"scaling": tuple(build(Scaling, each) for each in stored.get("scaling", ()))}
    return build(Task, _with_options(stored) | {"early_ports": early_ports, "sites": sites})


def _with_options(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"options": tuple(build(Option, _with_distribution(each)) for each in stored["options"])}


def _with_start_up(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"start_up": stored["start_up"] and build(Timing, _with_distribution(stored["start_up"]))}


def _with_distribution(times: dict[str, Any]) -> dict[str, Any]:
    stored = times.get("distribution")
    return times | {"distribution": stored and build(Distribution, stored)}

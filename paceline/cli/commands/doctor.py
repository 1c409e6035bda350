"""`doctor`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paceline.cli import options as o
from paceline.wording import counted

if TYPE_CHECKING:
    from paceline.actors.cluster.doctor.health import Health, MasterHealth, NodeHealth

DOCTOR_VERSION = 1

_VERSIONS = ("java", "python", "ray", "raydp", "pyspark", "paceline")
_EXECUTOR_VERSIONS = ("java", "python", "spark")
_HEADINGS = ("host", *_VERSIONS, "free CPUs", "free GiB")

SomeFiles = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[FILE...]", help="A pipeline whose paths and size to check too."),
]


def doctor(
    files: SomeFiles = None,
    set_values: o.SetValues = None,
    address: o.Address = None,
    state: o.State = None,
    as_json: o.Json = False,
) -> int:
    """Check Java, versions, free resources and shared paths on every node."""
    from paceline.api.doctor import diagnose

    health = diagnose(o.load_pipeline(files, set_values) if files else None, address, state)
    if as_json:
        o.print_json(_document(health))
    else:
        _print(health)
    return o.EXIT_BAD_INPUT if health.faults else o.EXIT_OK


def _document(health: "Health") -> dict[str, object]:
    return {
        "version": DOCTOR_VERSION,
        "status": "faulty" if health.faults else "healthy",
        "address": health.address,
        "nodes": [_node_document(node) for node in health.nodes],
        "masters": [_master_document(master) for master in health.masters],
        # In the shape that every command gives a bad file's faults.
        "faults": [{"message": fault, "file": None, "place": None} for fault in health.faults],
        "warnings": list(health.warnings),
    }


def _node_document(node: "NodeHealth") -> dict[str, object]:
    document = asdict(node)
    software = document.pop("software") or {}
    return {**document, "versions": {name: software.get(name) for name in _VERSIONS}}


def _master_document(master: "MasterHealth") -> dict[str, object]:
    hosts = [
        {"host": each.host, "versions": {name: getattr(each, name) for name in _EXECUTOR_VERSIONS}}
        for each in master.hosts
    ]
    return {"master": master.master, "hosts": hosts}


def _print(health: "Health") -> None:
    print(f"The Ray cluster at {health.address}:" if health.address else "This machine, with Ray embedded:")
    _print_table(_HEADINGS, [*map(_row, health.nodes)])
    for master in (each for each in health.masters if each.size):
        print(f"A session of {master.size} on {master.master}:")
        names = ("host", *_EXECUTOR_VERSIONS)
        _print_table(names, [tuple(getattr(each, name) or "-" for name in names) for each in master.hosts])
    for label, lines in (("Warning", health.warnings), ("Fault", health.faults)):
        for line in lines:
            print(f"{label}: {line}")
    print(f"{counted(len(health.faults), 'fault')}." if health.faults else "No fault found.")


def _print_table(headings: tuple[str, ...], body: list[tuple[str, ...]]) -> None:
    rows = [headings, *body] if body else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _row(node: "NodeHealth") -> tuple[str, ...]:
    return (
        node.host,
        *(str(getattr(node.software, name, None) or "-") for name in _VERSIONS),
        f"{node.free_cpus:g} of {node.cpus:g}",
        f"{node.free_memory / 1024:.1f} of {node.memory / 1024:.1f}",
    )

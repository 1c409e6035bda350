"""What `paceline doctor` finds, and which findings are faults. Imports no Ray."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from paceline.actors.cluster.doctor.probes import PACKAGES

_LEAST_DISK = 1024
_REINSTALL = "Run `ray up cluster.yaml` again, or install the same there and restart Ray on it."


@dataclass(frozen=True)
class Software:
    """A version is None for what is missing. `code` is a digest of Paceline's source. Disk is in MiB."""

    python: str
    ray: str | None
    raydp: str | None
    pyspark: str | None
    paceline: str | None
    code: str | None
    python_path: str
    raydp_path: str | None
    free_disk: int
    java: int | None
    java_fault: str | None


@dataclass(frozen=True)
class NodeHealth:
    """`software` is None for a node that did not answer. Memory is in MiB."""

    host: str
    address: str | None
    cpus: float
    free_cpus: float
    memory: int
    free_memory: int
    software: Software | None


@dataclass(frozen=True)
class ExecutorHost:
    """`python` is the version of the program at `python_path`, or None if that did not run."""

    host: str
    java: str
    spark: str
    python: str | None
    python_path: str | None
    faults: Sequence[str]


@dataclass(frozen=True)
class MasterHealth:
    """`size` is that of the session that was started there, or None if none was."""

    master: str
    size: str | None
    hosts: tuple[ExecutorHost, ...]
    faults: tuple[str, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Health:
    """`address` is None for this machine alone. A fault would stop or spoil a run; a warning may delay it."""

    address: str | None
    nodes: tuple[NodeHealth, ...]
    faults: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    masters: tuple[MasterHealth, ...] = ()


def own_faults(where: str, software: Software) -> Iterator[str]:
    if software.java_fault:
        yield f"On {where}, {software.java_fault}"
    if missing := [package for package in PACKAGES if getattr(software, package) is None]:
        yield (
            f"On {where}, {software.python_path} lacks {', '.join(missing)}. "
            "Install Paceline with that Python, as `ray up cluster.yaml` does."
        )


def disk_warnings(where: str, software: Software) -> Iterator[str]:
    if software.free_disk < _LEAST_DISK:
        yield (
            f"On {where}, the temporary folder has {software.free_disk} MiB free, and Spark spills there. "
            "Make room, or set spark.local.dir."
        )


def differences(where: str, theirs: Software, ours: Software) -> Iterator[str]:
    """Between a node and the process that would drive a run. What is missing is a fault of its own."""
    for name, there, here in _comparisons(theirs, ours):
        if there is not None and here is not None and there != here:
            fix = (
                "Put the same Java first on PATH everywhere, and restart Ray."
                if name == "Java"
                else _REINSTALL
            )
            yield f"{name} is {there} on {where}, but {here} for this command. {fix}"


def _comparisons(theirs: Software, ours: Software) -> Sequence[tuple[str, object, object]]:
    same_release = theirs.paceline == ours.paceline
    return [
        ("Java", theirs.java, ours.java),
        ("Python", theirs.python, ours.python),
        ("Ray", theirs.ray, ours.ray),
        ("RayDP", theirs.raydp, ours.raydp),
        ("PySpark", theirs.pyspark, ours.pyspark),
        ("Paceline", theirs.paceline, ours.paceline),
        ("The digest of Paceline's code", theirs.code if same_release else None, ours.code),
        # Executors are started with the driver's own paths for these.
        ("The path of RayDP", theirs.raydp_path, ours.raydp_path),
        ("The folder of Python", os.path.dirname(theirs.python_path), os.path.dirname(ours.python_path)),
    ]

"""The cores and the memory that this process may use, whatever limits them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

MIB = 2**20

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def machine_cores() -> int:
    """The tighter of the affinity and any CPU quota, in whole cores, and at least one."""
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    return max(1, int(min([allowed, *_cpu_quotas()])))


def free_memory() -> int:
    """In MiB. Cached files count as free, since the kernel gives them up."""
    return min([psutil.virtual_memory().available, *_memory_headrooms()]) // MIB


def _cpu_quotas() -> Iterator[float]:
    for group, unified in _groups("cpu"):
        names = ("cpu.max",) if unified else ("cpu.cfs_quota_us", "cpu.cfs_period_us")
        with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
            if quota > 0:
                yield quota / period


def _memory_headrooms() -> Iterator[int]:
    for group, unified in _groups("memory"):
        names = ("max", "current") if unified else ("limit_in_bytes", "usage_in_bytes")
        prefix = "" if unified else "total_"
        with contextlib.suppress(OSError, ValueError, KeyError):
            limit, used = (int((group / f"memory.{name}").read_text()) for name in names)
            figures = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
            yield limit - used + sum(int(figures[prefix + name]) for name in ("active_file", "inactive_file"))


def _groups(controller: str) -> Iterator[tuple[Path, bool]]:
    """This process's control group and those above it, all of which bind, and whether each is version 2."""
    try:
        lines = _MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if not controllers or controller in controllers.split(","):
            root, own = _CGROUPS / controller if controllers else _CGROUPS, Path(path.lstrip("/"))
            yield from ((root / each, not controllers) for each in (own, *own.parents))

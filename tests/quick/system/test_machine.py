"""Cores and memory under affinity and control groups."""

import psutil
import pytest

from paceline.actors.session.provider import ColdProvider
from paceline.actors.session.sizing import require_room
from paceline.dsl.pipeline import SparkSettings
from paceline.system import machine


@pytest.fixture
def confine(tmp_path, monkeypatch):
    def confine(membership, files, affinity=8):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
        monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
        monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: list(range(affinity)), raising=False)

    return confine


@pytest.mark.parametrize(
    ("membership", "files", "affinity", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 8, 8),
        ("0::/", {"cpu.max": "50000 100000"}, 8, 1),
        ("0::/", {"cpu.max": "400000 100000"}, 1, 1),
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "600000 100000"}, 8, 2),
        ("3:cpu,cpuacct:/docker/x", {"cpu/cpu.cfs_quota_us": 300000, "cpu/cpu.cfs_period_us": 100000}, 8, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 4, 4),
    ],
)
def test_a_session_gets_the_tighter_of_affinity_and_quota(confine, membership, files, affinity, cores):
    confine(membership, files, affinity)
    provider = ColdProvider(".", SparkSettings(memory=1), None)
    assert provider.size().total_cores == provider.offer()[0].cpus == cores
    require_room(provider.size(), provider.offer())


@pytest.mark.parametrize(
    ("membership", "limit", "used", "prefix"),
    [
        ("0::/job", "job/memory.max", "job/memory.current", ""),
        ("4:memory:/", "memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "total_"),
    ],
)
def test_cached_files_are_free_within_a_memory_limit(confine, membership, limit, used, prefix):
    figures = f"{prefix}active_file {5 << 20}\n{prefix}inactive_file {10 << 20}"
    confine(membership, {limit: 100 << 20, used: 90 << 20, f"{limit.partition('/')[0]}/memory.stat": figures})
    assert machine.free_memory() == 25

"""The wheel is whole, and the checkout keeps to its own rules."""

import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import yaml

CHECKOUT = Path(__file__).parents[2]
IMPORT_ALL = """
import importlib, pkgutil, sys, paceline
for module in pkgutil.walk_packages(paceline.__path__, "paceline."):
    # The Airflow operator needs an extra that the tests do not install.
    if not module.name.endswith("__main__") and not module.name.startswith("paceline.airflow"):
        assert importlib.import_module(module.name).__file__.startswith(sys.argv[1]), module.name
"""


def files_below(*names):
    """Follows the links in `paceline`, as the build does."""
    for name in names:
        for each in (CHECKOUT / name).iterdir():
            if each.is_file():
                yield each.relative_to(CHECKOUT)
            elif each.name != "__pycache__":
                yield from files_below(each)


def test_what_a_cluster_is_sent_builds_a_wheel_that_holds_every_file_and_imports(tmp_path):
    source, unpacked = tmp_path / "source", tmp_path / "unpacked"
    for name in yaml.safe_load((CHECKOUT / "cluster.yaml").read_text())["file_mounts"].values():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, source / name, symlinks=True)
        else:
            shutil.copy(CHECKOUT / name, source / name)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(unpacked)
        names = [name for name in wheel.namelist() if ".dist-info/" not in name]
    outside = sorted(name.partition(".data/")[2] for name in names if not name.startswith("paceline/"))
    assert outside == sorted(f"purelib/{each.name}" for each in files_below("compat"))
    assert {name for name in names if name.startswith("paceline/")} == set(map(str, files_below("paceline")))
    subprocess.run([sys.executable, "-B", "-c", IMPORT_ALL, unpacked], cwd=unpacked, check=True)


def test_no_folder_has_more_than_15_modules():
    files = files_below("paceline", "scripts", "tests")
    counts = Counter(each.parent for each in files if each.suffix == ".py" and each.stem != "__init__")
    assert {folder: count for folder, count in counts.items() if count > 15} == {}


def test_the_scripts_use_the_sandbox_that_they_are_given_and_look_for_none(tmp_path):
    checkout = tmp_path / "checkout"
    programs = {
        checkout / "scripts/setup": "",
        checkout / ".venv/bin/python": "echo python",
        checkout / ".venv/bin/paceline": "echo score",
        tmp_path / "shared/bin/isolated": 'echo sandbox; "$@"',
    }
    for path, text in programs.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
    for name in ("test", "demo"):
        script = shutil.copy(CHECKOUT / "scripts" / name, checkout / "scripts")
        for given in ("", str(tmp_path / "shared/bin/isolated")):
            printed = subprocess.check_output(
                [script], env={"PATH": "/usr/bin:/bin", "PACELINE_SANDBOX": given}
            )
            assert (b"sandbox" in printed) == bool(given)

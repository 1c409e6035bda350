"""Paceline as installed elsewhere. Run with `-m slow`."""

import json
import os
import shutil
import site
import subprocess
import sys

import pytest
from cluster_kit import EXAMPLES

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere_it_runs_the_five_application_example(tmp_path, source):
    """The dependencies are borrowed from this environment, since the tests have no network."""
    clone, home = tmp_path / "clone", tmp_path / "venv"
    subprocess.run(["git", "clone", "--quiet", EXAMPLES.parent, clone], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    python, environment = home / "bin/python", {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}

    def call(*arguments):
        return subprocess.run(
            arguments, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE
        ).stdout

    if source == "wheel":
        call(python, "-m", "build", "--no-isolation", "--outdir", tmp_path, clone)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{clone.as_uri()}"
    call(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", package)
    shutil.move(clone / "examples/five", tmp_path / "five")
    shutil.rmtree(clone)
    assert str(packages).encode() in call(python, "-c", "import paceline.actors as a; print(a.__file__)")
    result = call(home / "bin/paceline", "run", "five/applications.json", "five/diamond.json", "--json")
    assert [each["status"] for each in json.loads(result)["applications"]] == ["succeeded"] * 5

"""Paceline against spark-submit itself, and as installed elsewhere. Run with `-m slow`."""

import json
import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest
from cluster_kit import EXAMPLES
from spark_examples import ARGUMENTS, SPARK, example, printed, script

pytestmark = pytest.mark.slow

OWN_FOLDER = """
    from pyspark import SparkContext, SparkFiles
    sc = SparkContext()
    sc.addFile("lookup.txt")
    def look(line):
        import utils
        return line, utils.NAME, open(SparkFiles.get("lookup.txt")).read()
    print(sc.textFile("data.txt").map(look).collect())
"""


def submit(path, arguments, cwd):
    environment = {**os.environ, "PYSPARK_PYTHON": sys.executable}
    command = [SPARK / "bin/spark-submit", path, *arguments]
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_scripts_print_what_they_print_under_spark_submit(project):
    expected = {}
    for name in "ab":
        for file in ("lookup.txt", "data.txt"):
            project.write(f"{name}/{file}", f"{name} {file}")
        project.write(f"{name}/utils.py", f"NAME = {name!r}")
        expected[name] = submit(project.write(f"{name}/main.py", OWN_FOLDER), [], project / name)
        project.add(name, path=f"{name}/main.py", cwd=name)
    numbers = project.write("numbers.txt", "3\n1\n2\n")
    for path, *arguments in (*map(example, ARGUMENTS), [script("sort.py"), str(numbers)]):
        expected[Path(path).stem] = submit(path, arguments, project.folder)
        project.add(Path(path).stem, path=path, args=arguments)
    outcome = project.run().expect()
    assert outcome["a"]["start"] < outcome["b"]["end"] and outcome["b"]["start"] < outcome["a"]["end"]
    for name, output in expected.items():
        assert output and printed(outcome.log(name)) == printed(output), name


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

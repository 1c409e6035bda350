"""A Python that a command starts notes its writes, and is otherwise as it would have been."""

import json
import sys

from runner_kit import LocalAttempt

from paceline.store.outputs.write_notes import RULES, read_notes


def test_the_python_of_a_command_is_watched_and_keeps_its_own_sitecustomize(tmp_path):
    for folder in ("scratch", "lib"):
        (tmp_path / folder).mkdir()
    (tmp_path / "scratch" / RULES).write_text(json.dumps({"staging": [{"mark": f"{tmp_path.name}/out"}]}))
    (tmp_path / "lib/sitecustomize.py").write_text("NAME = 'mine'")
    code = (
        "import os, sitecustomize\nif os.path.exists('out'): print('there')\n"
        "open('out', 'a').write(sitecustomize.NAME)"
    )
    attempt = LocalAttempt(tmp_path, command=[sys.executable, "-c", code], env={"PYTHONPATH": "lib"})
    assert attempt.run().error is None
    assert attempt.output.read_text() == "mine"
    assert read_notes(tmp_path / "scratch") == [(op, str(attempt.output)) for op in ("watched", "append")]

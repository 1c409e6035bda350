import os
from dataclasses import replace

from runner_kit import LocalAttempt

from paceline.actors.spark.workspace import Workspace


def test_only_the_drivers_host_appends_to_the_log(tmp_path):
    here = Workspace("tag", "", str(tmp_path), str(tmp_path / "log"), (), shipped=False)
    elsewhere = replace(here, driver_host="another-host")
    assert here.open_log_for_tasks() is None and elsewhere.open_log_for_tasks() is None
    (tmp_path / "log").touch()
    here.lease.touch()
    for workspace, text in ((here, b"near"), (elsewhere, b"far")):
        descriptor = workspace.open_log_for_tasks()
        os.write(descriptor, text)
        os.close(descriptor)
    assert (tmp_path / "log").read_text() == "near"
    assert [each.read_text() for each in here.task_logs.iterdir()] == ["far"]


def test_a_module_beside_the_script_hides_what_it_hides_under_python(tmp_path):
    for name in ("queue", "time", "os"):
        (tmp_path / f"{name}.py").write_text("MINE = True")
    code = "import queue, time\nprint([hasattr(each, 'MINE') for each in (queue, time, os)])"
    attempt = LocalAttempt(tmp_path, code + "\nopen(sys.argv[1], 'w').write('x')")
    attempt.run()
    assert attempt.log == "[True, False, False]\n"

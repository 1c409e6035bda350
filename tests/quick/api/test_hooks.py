import json
import sys

import paceline
from paceline.api.hooks import Hook
from paceline.store.journal.records import ApplicationSettled, Notice
from paceline.system.signals import Signals


def hook_for(command):
    pipeline = paceline.load(
        {
            "on-event": command,
            "spark-applications": [{"id": "a", "command": ["true"]}],
            "configuration": [{"id": "a"}],
        }
    )
    return Hook(pipeline, "run-1", {})


def test_it_hears_of_a_likely_miss_a_failure_and_the_end(tmp_path):
    heard = tmp_path / "heard"
    hook = hook_for(
        [sys.executable, "-c", "import sys; open(sys.argv[1], 'a').write(input() + chr(10))", str(heard)]
    )
    hook.notice(Notice(1.0, "overrun", "slow"))
    hook.notice(Notice(2.0, "likely-miss", "late"))
    hook.notice(ApplicationSettled(3.0, "a", "failed", 1, "broken", "", ()))
    hook.end(paceline.Result("run-1", "failed", 10, 4.0, ()), Signals())
    events = [json.loads(line) for line in heard.read_text().splitlines()]
    assert [(each["event"], each.get("message")) for each in events] == [
        ("likely-miss", "late"),
        ("failure", "broken"),
        ("end", None),
    ]
    assert events[-1]["result"]["status"] == "failed"


def test_its_failure_is_a_warning(capsys):
    hook_for(["false"]).end(paceline.Result("run-1", "succeeded", None, 1.0, ()), Signals())
    assert "on-event command exited with status 1" in capsys.readouterr().err


def test_queued_events_give_way_to_the_end(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("paceline.api.hooks._LIMIT", 1.0)
    hook = hook_for(["sh", "-c", f"""grep '"event": "end"' > {tmp_path}/heard || sleep 600"""])
    for _ in range(50):
        hook.notice(ApplicationSettled(3.0, "a", "failed", 1, "broken", "", ()))
    hook.end(paceline.Result("run-1", "failed", 10, 4.0, ()), Signals())
    assert json.loads((tmp_path / "heard").read_text())["event"] == "end"
    assert "was too slow, and was not told of 4" in capsys.readouterr().err

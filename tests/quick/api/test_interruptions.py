"""Signals before and after a run, refusals, and a machine that sleeps. No Ray is started."""

import asyncio
import json
import signal
import time
from types import SimpleNamespace

import psutil
import pytest
from cluster_kit import Project, wait_for

import paceline
from paceline.actors.run import launch
from paceline.actors.run.controller_link import ControllerLink
from paceline.cli.main import main
from paceline.controller.messages import Finish, RunBegan, TimePassed
from paceline.controller.timing import StartUp
from paceline.store.history import read_history
from paceline.store.packing import exclusively
from paceline.store.state import prepare_state
from paceline.system.clock import Clock, instant
from paceline.system.processes import ProcessId

TELL = {"on-event": ["sh", "-c", "cat >> heard"]}


def heard(folder):
    return [json.loads(line) for line in (folder / "heard").read_text().splitlines()]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_wait_for_the_state_lock(pipeline_with, tmp_path, sent):
    pipeline_with(TELL)
    prepare_state(tmp_path / ".paceline")
    with exclusively(tmp_path / ".paceline/runs/.lock"):
        running = Project(tmp_path).begin("run", "p.json", "--json")
        wait_for(lambda: "Waiting for another process" in running.progress, "the wait")
        running.process.send_signal(sent)
        outcome = running.finish(timeout=60).expect(130)
    assert (outcome.result["status"], outcome.result["reason"]) == (
        "cancelled",
        f"interrupted by {sent.name}",
    )
    assert "resume" not in outcome.stderr
    assert [each["result"] for each in heard(tmp_path)] == [outcome.result]


def test_a_signal_ends_a_slow_hook_and_all_that_it_started(pipeline_with, requests, tmp_path, capsys):
    hook = f"sleep 600 & echo $! > child; kill -TERM {psutil.Process().pid}; wait"
    assert paceline.run(pipeline_with({"on-event": ["sh", "-c", hook]})).status == "succeeded"
    assert not ProcessId.of(int((tmp_path / "child").read_text())).is_running()
    assert "was stopped after 30 s" not in (said := capsys.readouterr().err) and "was stopped" in said


def test_the_hook_hears_of_a_run_that_is_not_admitted(pipeline_with, tmp_path):
    (tmp_path / "out").write_text("someone else's")
    with pytest.raises(paceline.PipelineError) as refusal:
        paceline.run(pipeline_with(TELL, ports={"o": ["out"]}))
    (event,) = heard(tmp_path)
    assert (event["event"], event["result"]["status"]) == ("end", "failed")
    assert event["result"]["reason"] == str(refusal.value)


@pytest.mark.parametrize("command", [["run", "p.json"], ["resume"]])
def test_the_hook_hears_of_a_missing_input(pipeline_with, requests, tmp_path, monkeypatch, command):
    (tmp_path / "in.csv").touch()
    paceline.run(pipeline_with(TELL, ports={"i": ["in.csv"]}))
    (tmp_path / "in.csv").unlink()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(command)
    _, refusal = heard(tmp_path)
    assert "in.csv" in refusal["result"]["reason"]


def test_a_mistyped_flag_is_no_event(pipeline_with, tmp_path):
    pipeline_with(TELL)
    with pytest.raises(SystemExit, match="2"):
        main(["run", str(tmp_path / "p.json"), "--only", "nothing"])
    assert not (tmp_path / "heard").exists()


def oversleep(monkeypatch, seconds):
    read = time.clock_gettime
    monkeypatch.setattr(time, "clock_gettime", lambda id: read(id) + seconds * (id == time.CLOCK_BOOTTIME))


@pytest.mark.parametrize(("slept", "met"), [(0, True), (7200, False)])
def test_sleep_counts_for_the_deadline_and_not_for_the_history(
    pipeline_with, monkeypatch, tmp_path, slept, met
):
    def coordinate(request, signals, listener):
        oversleep(monkeypatch, slept)
        listener(StartUp(request.clock.now(), time.time(), warm=False))
        return Finish("succeeded", "")

    monkeypatch.setattr(launch, "coordinate", coordinate)
    assert paceline.run(pipeline_with(), deadline="1h").met is met
    assert bool(read_history(tmp_path / ".paceline").start_ups) is met


def test_the_controller_is_woken_when_its_time_has_passed_in_sleep(monkeypatch):
    """asyncio's timers stop while the machine sleeps. The deadline and every `timeout` wake it this way."""

    class Actor:
        async def handle(self, seen, events, mail):
            return SimpleNamespace(instructions=(), wake_at=3600.0)

    async def sleep_and_wake():
        link = ControllerLink(Actor(), Clock(instant()))
        await link.tell(RunBegan(0.0))
        asyncio.get_running_loop().call_later(0.05, oversleep, monkeypatch, 7200)
        return await asyncio.wait_for(link.next_event(), 60)

    event = asyncio.run(sleep_and_wake())
    assert isinstance(event, TimePassed) and event.now > 7200

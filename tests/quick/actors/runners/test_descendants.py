"""Nothing that an application starts is left when its attempt ends, or when its actor dies."""

import subprocess
import sys
import time

import psutil
import pytest
from runner_kit import LocalAttempt

from paceline.actors.runners import ending
from paceline.system.processes import is_running, wait_until

# One child in the background, and one that has left both its session and its parent.
DETACH = "sleep 600 & echo $! >>pids; setsid -f sh -c 'echo $$ >>pids; exec sleep 600'"
BOTH_STARTED = "until test $(wc -l <pids) = 2; do sleep 0.01; done"


def started(folder):
    pids = [int(line) for line in (folder / "pids").read_text().split()]
    assert len(pids) == 2
    return pids


@pytest.mark.parametrize("status", [0, 3])
def test_detached_processes_are_gone_when_the_attempt_ends(tmp_path, status):
    attempt = LocalAttempt(tmp_path, f"os.system({f'{DETACH}; {BOTH_STARTED}'!r}); sys.exit({status})")
    assert (attempt.run().error is None) == (status == 0)
    assert not any(map(psutil.pid_exists, started(tmp_path)))
    assert ("killed what was left running" in attempt.log) == (status == 0)


def test_what_before_attempt_starts_lasts_as_long_as_the_application(tmp_path):
    before = ["sh", "-c", f"{DETACH}; {BOTH_STARTED}"]
    attempt = LocalAttempt(tmp_path, command=["sh", "-c", "kill -0 $(cat pids)"], before_attempt=before)
    assert attempt.run().error is None
    assert not any(map(psutil.pid_exists, started(tmp_path)))


def test_a_background_writer_finishes_its_output(tmp_path):
    attempt = LocalAttempt(
        tmp_path, command=["sh", "-c", 'exec >"$0"; (echo a; sleep 0.3; echo b) &', "{o1}"]
    )
    assert attempt.run().error is None
    assert attempt.output.read_text() == "a\nb\n"


def test_a_writer_that_does_not_finish_fails_the_attempt(tmp_path, monkeypatch):
    monkeypatch.setattr(ending, "WRITING_LIMIT", 0.1)
    attempt = LocalAttempt(tmp_path, command=["sh", "-c", 'exec >"$0"; sleep 600 &', "{o1}"])
    assert "was still writing an output" in attempt.run().error


OWNER = """
import os, sys, time
from paceline.system.program import Program
program = Program.supervised()
program.start(["sh", "-c", sys.argv[1]], cwd=".", env=os.environ, log=None)
time.sleep(600)
"""


@pytest.mark.parametrize("generation", [0, 1, 2], ids=["owner", "outer supervisor", "inner supervisor"])
def test_nothing_outlives_a_killed_owner_or_supervisor(tmp_path, generation):
    command = f"{DETACH}; {BOTH_STARTED}; touch ready; wait"
    with subprocess.Popen([sys.executable, "-c", OWNER, command], cwd=tmp_path) as owner:
        while not (tmp_path / "ready").exists() and owner.poll() is None:
            time.sleep(0.01)
        victim = psutil.Process(owner.pid)
        for _ in range(generation):
            victim = min(victim.children(), key=psutil.Process.create_time)
        victim.kill()
        if generation == 1:  # the other half carries on for as long as the owner does
            owner.kill()
        all_gone = wait_until(lambda: not any(map(is_running, started(tmp_path))), 30)
        owner.kill()
    assert all_gone

import subprocess
from dataclasses import replace

import pytest

from paceline.system.processes import ProcessId, wait_until


def started(script):
    """The shell, and the process whose pid it prints."""
    shell = subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE, start_new_session=True)
    return shell, ProcessId.of(int(shell.stdout.readline()))


@pytest.mark.parametrize("kill", [ProcessId.kill_tree, ProcessId.kill_session])
def test_a_later_process_with_the_same_pid_is_spared(kill):
    shell, later = started("echo $$; exec sleep 60")
    earlier = replace(later, started=later.started - 45)
    kill(earlier)
    assert later.is_running() and not earlier.is_running()
    kill(later)
    assert shell.wait() == -9


@pytest.mark.parametrize("kill", [ProcessId.kill_tree, ProcessId.kill_session])
def test_a_descendant_in_a_session_of_its_own_goes_too(kill):
    shell, child = started("setsid sh -c 'echo $$; exec sleep 60' & wait")
    kill(ProcessId.of(shell.pid))
    assert not child.is_running() and shell.wait() == -9


def test_a_session_is_ended_after_its_leader_has_gone():
    shell, orphan = started("sleep 60 & echo $!")
    leader = ProcessId.of(shell.pid)
    shell.wait()
    assert wait_until(lambda: not leader.is_running(), 5) and orphan.is_running()
    leader.kill_session()
    assert not orphan.is_running()

"""An embedded Ray's workers are forked from one process, and a run does not depend on it."""

import pytest
from cluster_kit import find_processes, runtime_processes
from psutil import Process


@pytest.mark.slow
def test_a_run_goes_on_when_the_fork_server_dies(cold_project):
    first_attempt = "echo $$ > pid; mv pid command; until test -e go; do sleep 0.05; done; exit 1"
    cold_project.add("twice", command=["sh", "-c", f"test -e go || {{ {first_attempt}; }}"], retries=1)
    before = runtime_processes()
    running = cold_project.start()
    ancestors = Process(int(running.await_signal("command"))).parents()
    (server,) = find_processes("fork_server", ancestors)
    server.kill()
    cold_project.write("go", "")
    assert running.finish().expect()["twice"]["attempts"] == 2
    assert not runtime_processes() - before

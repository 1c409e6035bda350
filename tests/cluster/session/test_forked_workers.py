"""An embedded Ray's workers are forked from one process, and a run does not depend on it."""

import sys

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


OWN_RAY_PROGRAM = """
    import os, ray
    ray.init()
    flavour = ray.remote(lambda: os.environ.get("FLAVOUR")).options
    plain, minted = flavour(num_cpus=0), flavour(num_cpus=0, runtime_env={"env_vars": {"FLAVOUR": "mint"}})
    print("found", ray.get([plain.remote(), minted.remote()]))
"""


@pytest.mark.slow
def test_a_commands_own_ray_tasks_run_with_and_without_a_runtime_environment(cold_project):
    cold_project.add("own", command=[sys.executable, str(cold_project.write("own.py", OWN_RAY_PROGRAM))])
    assert "found [None, 'mint']" in cold_project.run().expect().log("own")

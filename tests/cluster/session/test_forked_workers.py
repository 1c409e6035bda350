"""An embedded Ray's workers are forked from one process, and are as separate as if they were not."""

import json

from cluster_kit import describe, find_processes, runtime_processes
from psutil import Process

DRAW = """
    import json, random, tempfile, numpy, psutil
    assert "fork_server" in " ".join(psutil.Process().parent().cmdline())
    assert os.getpgrp() == os.getpid()
    assert os.waitstatus_to_exitcode(os.system("exit 3")) == 3
    with tempfile.TemporaryDirectory() as folder:
        drawn = [random.random(), numpy.random.random(), folder]
    Path(sys.argv[1]).write_text(json.dumps(drawn))
"""


def test_forked_actors_draw_their_own_random_numbers_and_see_their_childrens_statuses(project):
    for name in "ab":
        project.add(name, DRAW, spark=False, o=[f"{name}.json"])
    project.run().expect()
    first, second = (json.loads((project / f"{name}.json").read_text()) for name in "ab")
    assert all(one != other for one, other in zip(first, second, strict=True))


def test_a_run_goes_on_when_the_fork_server_dies(cold_project):
    first_attempt = "echo $PPID > pid; mv pid actor; until test -e go; do sleep 0.05; done; exit 1"
    cold_project.add("twice", command=["sh", "-c", f"test -e go || {{ {first_attempt}; }}"], retries=1)
    before = runtime_processes()
    running = cold_project.start()
    server = Process(int(running.await_signal("actor"))).parent()
    assert server in find_processes("fork_server", runtime_processes() - before), describe(server)
    server.kill()
    cold_project.write("go", "")
    assert running.finish().expect()["twice"]["attempts"] == 2
    assert not runtime_processes() - before

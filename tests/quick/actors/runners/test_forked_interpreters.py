"""A script's interpreter is a fork, and the script cannot tell it from a new one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from runner_kit import LocalAttempt

from paceline.system.processes import ProcessId, is_running, wait_until

NAME_SERVER = """
import psutil
inner, outer, above = psutil.Process().parents()[:3]
print(above.pid if "fork_server" in above.cmdline()[-1] else 0)
"""


def attempts_in(folder, codes, **keys):
    """All are prepared before any runs, and have one `cwd`."""
    for number in range(len(codes)):
        (folder / str(number)).mkdir()
    return [LocalAttempt(folder / str(n), code, cwd=str(folder), **keys) for n, code in enumerate(codes)]


def printed(attempt):
    assert attempt.run().error is None
    return attempt.log


def test_different_scripts_share_a_server_that_ends_with_the_last(tmp_path):
    (server,) = {int(printed(each)) for each in attempts_in(tmp_path, [NAME_SERVER, NAME_SERVER + "pass"])}
    assert server and wait_until(lambda: not is_running(server), 10)


def test_each_environment_has_its_own_server(tmp_path):
    (tmp_path / "other").mkdir()
    other = LocalAttempt(tmp_path / "other", NAME_SERVER, cwd=str(tmp_path), env={"TZ": "Asia/Tokyo"})
    assert len({0, int(printed(LocalAttempt(tmp_path, NAME_SERVER))), int(printed(other))}) == 3


def test_a_users_sitecustomize_runs_once_in_each_scripts_own_process(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os; print(os.getpid(), file=open('started', 'a'))")
    attempts = attempts_in(tmp_path, ["print(os.getpid())"] * 2, env={"PYTHONPATH": "."})
    assert "".join(map(printed, attempts)) == (tmp_path / "started").read_text()


def test_forks_share_no_state_and_no_random_numbers(tmp_path):
    code = """
        import json, numpy.random, random, tempfile
        assert not hasattr(json, "left_behind")
        json.left_behind = True
        print(random.random(), numpy.random.random(), tempfile.mktemp())
    """
    assert len({word for each in attempts_in(tmp_path, [code] * 2) for word in printed(each).split()}) == 6


SELF_PORTRAIT = """
    import inspect, json, psutil, signal
    handlers = [str(signal.getsignal(each)) for each in range(1, 32)]
    blocked = list(signal.pthread_sigmask(signal.SIG_BLOCK, ()))
    print(json.dumps([
        __file__, __spec__, type(__loader__).__name__, __loader__.path, sorted(globals()), sys.argv[0],
        sys.orig_argv, list(filter(None, psutil.Process().cmdline())), sys.path[0], handlers, blocked,
        [each.filename for each in inspect.stack()], psutil.Process().children(), sys.stdin.read(),
    ]))
"""


def test_a_fork_sees_what_a_new_python_sees(tmp_path):
    folder = tmp_path / "é b"
    folder.mkdir()
    forked = printed(LocalAttempt(folder, SELF_PORTRAIT))
    plain = ["env", "--default-signal", sys.executable, folder / "app.py"]
    assert json.loads(forked) == json.loads(subprocess.check_output(plain, stdin=subprocess.DEVNULL))


def test_a_script_outlives_its_server_and_the_next_gets_another(tmp_path):
    killer = NAME_SERVER + "above.kill()"
    first, second = attempts_in(tmp_path, [killer, "print('still here')"])
    server = int(printed(first))
    assert wait_until(lambda: not is_running(server), 10)
    assert printed(second) == "still here\n"
    assert int(printed(LocalAttempt(tmp_path, NAME_SERVER))) not in (0, server)


def test_what_breaks_the_imports_is_in_the_log(tmp_path):
    (tmp_path / "numpy.py").write_text("raise SystemExit('this numpy is broken')")
    attempt = LocalAttempt(tmp_path, "print('ran')", env={"PYTHONPATH": "."})
    assert "this numpy is broken" in attempt.run().error and "ran" not in attempt.log.split()


OWNER = """
import sys, pathlib
from runner_kit import LocalAttempt
LocalAttempt(pathlib.Path(sys.argv[1]), "open('pid', 'w').write(str(os.getpid())); os.kill(0, 19)").run()
"""


def test_a_frozen_fork_is_gone_once_its_frozen_owners_tree_is_killed(tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[3] / "support")}
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path], env=environment, process_group=0) as owner:
        assert wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text(), 60)
        script = psutil.Process(int((tmp_path / "pid").read_text()))
        assert owner.pid not in [each.pid for each in script.parents()]
        for each in (psutil.Process(owner.pid), *script.parents()[:2]):
            each.suspend()
        ProcessId.of(owner.pid).kill_tree()
        assert not is_running(script.pid)


HELD_BY_A_LIBRARY = "import pyspark; pyspark.SparkContext.kept = "
LAST_WORDS = {
    "a file in a cycle": "held = [open(sys.argv[1], 'w')]; held.append(held); held[0].write('whole')",
    "a file that a library holds": HELD_BY_A_LIBRARY + "f = open(sys.argv[1], 'w'); f.write('whole')",
    "a frozen file": "import gc; f = open(sys.argv[1], 'w'); f.write('whole'); gc.freeze()",
    "a finaliser": """
        class Log:
            def __del__(self, write=os.write, to=os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)):
                write(to, b"whole")
        log = Log()
    """,
    "a weak reference's callback": """
        import weakref
        to = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
        sys.modules["watched"] = type(sys)("watched")
        watch = weakref.ref(sys.modules["watched"], lambda _, write=os.write, to=to: write(to, b"whole"))
        sys.watch = watch
    """,
    "a generator": """
        def rows(write=os.write, to=os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)):
            try:
                yield
            finally:
                write(to, b"whole")
        next(unfinished := rows())
    """,
    "compiled code": """
        import pyarrow
        stream = pyarrow.output_stream(sys.argv[1], buffer_size=99)
        stream.write(b"whole")
    """,
    "the C library's buffer": """
        import ctypes
        libc = ctypes.CDLL(None)
        libc.fopen.restype = ctypes.c_void_p
        libc.fputs(b"whole", ctypes.c_void_p(libc.fopen(sys.argv[1].encode(), b"w")))
    """,
}


@pytest.mark.parametrize("held", LAST_WORDS)
def test_what_is_written_only_as_python_ends_is_not_lost(tmp_path, held):
    attempt = LocalAttempt(tmp_path, LAST_WORDS[held])
    assert printed(attempt) == "" and attempt.output.read_text() == "whole"


@pytest.mark.parametrize(("ending", "is_taken_apart"), [("f.close()", False), ("pass", True)])
def test_modules_are_taken_apart_only_for_a_reason(tmp_path, ending, is_taken_apart):
    attempt = LocalAttempt(tmp_path, f"f = open(sys.argv[1], 'w'); {ending}", env={"PYTHONVERBOSE": "1"})
    assert ("removing pyspark" in printed(attempt)) == is_taken_apart

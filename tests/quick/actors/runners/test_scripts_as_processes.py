"""A script starts and ends as it does under `python script.py`, and its exit status decides."""

import json
import subprocess
import sys

import pytest
from runner_kit import LocalAttempt

from paceline.actors.runners.process.findings import MOST_ERROR_CHARACTERS


def test_files_left_open_are_written_out_whole(tmp_path):
    attempt = LocalAttempt(
        tmp_path,
        """
        import builtins
        sys.stdout, builtins.REPORT = open(sys.argv[1], "w"), open("report", "w")
        for i in range(3000):
            print("row", i)
            REPORT.write(f"row {i}\\n")
        """,
    )
    assert attempt.run().error is None
    assert attempt.output.stat().st_size == (tmp_path / "report").stat().st_size == 25_890


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("import atexit; atexit.register(os._exit, 1)", "The script exited with status 1."),
        ("import threading; threading.Timer(0.1, os._exit, [5]).start()", "exited with status 5."),
        ("sys.exit('no rows today')", "The script exited with status 1.\nno rows today"),
        ("os.execvp('sh', ['sh', '-c', 'exit 7'])", "exited with status 7."),
        ("import ctypes; ctypes.string_at(0)", "was killed by SIGSEGV."),
        ("def broken(:", "SyntaxError"),
        (
            "raise OSError('Only one StreamingContext may be started in this JVM.')",
            "Give both the same `lock`",
        ),
    ],
)
def test_every_way_to_fail(tmp_path, code, error):
    outcome = LocalAttempt(tmp_path, code).run()
    assert error in outcome.error and not outcome.lost


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"code": "sys.exit(99)"}, 99),
        ({"command": ["sh", "-c", "exit 99"]}, 99),
        ({"command": ["true"], "before_attempt": ["sh", "-c", "exit 99"]}, None),
    ],
)
def test_only_the_applications_own_exit_status_is_passed_on(tmp_path, keys, status):
    outcome = LocalAttempt(tmp_path, **keys).run()
    assert outcome.status == status and "status 99" in outcome.error


def test_a_script_that_is_killed_from_outside_is_lost(tmp_path):
    outcome = LocalAttempt(tmp_path, "os.kill(os.getpid(), 9)").run()
    assert (outcome.error, outcome.lost) == ("The script was killed by SIGKILL.", True)


def test_a_forked_child_may_exit_or_fail_by_itself(tmp_path):
    attempt = LocalAttempt(
        tmp_path,
        """
        for ending in ("sys.exit(0)", "1 / 0"):
            if not os.fork():
                exec(ending)
            print("status", os.waitstatus_to_exitcode(os.wait()[1]))
        """,
    )
    assert attempt.run().error is None
    assert [line for line in attempt.log.splitlines() if "status" in line] == ["status 0", "status 1"]


def test_a_signal_with_no_name_is_an_ordinary_failure(tmp_path):
    outcome = LocalAttempt(tmp_path, command=["bash", "-c", "kill -s RTMIN+2 $$"]).run()
    assert outcome.error == "The command was killed by signal 36."


def test_a_huge_error_is_whole_in_the_log_alone(tmp_path):
    attempt = LocalAttempt(tmp_path, "raise ValueError('x' * 5_000_000)")
    error = attempt.run().error
    assert "ValueError: xxx" in error and len(error) <= MOST_ERROR_CHARACTERS
    assert "x" * 5_000_000 in attempt.log


SELF_PORTRAIT = """
    import json, signal, time, sitecustomize, beside
    import multiprocessing
    def double(n):
        return 2 * n
    if __name__ == "__main__":
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            doubled = pool.map(double, [1, 2])
        handlers = [str(signal.getsignal(each)) for each in (signal.SIGTERM, signal.SIGPIPE, signal.SIGCHLD)]
        json.dump(
            [__file__, sys.path[0], sys.flags.optimize, hash("text"), time.tzname, os.environ["PYTHONPATH"],
             sitecustomize.MINE, doubled, handlers, sys.stdin.read()],
            open(sys.argv[1], "w"),
        )
"""


@pytest.mark.parametrize("known_ahead", [True, False])
def test_a_script_has_its_env_from_its_first_instruction(tmp_path, known_ahead):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("MINE = 'mine'")
    (tmp_path / "beside.py").touch()
    env = {"PYTHONOPTIMIZE": "1", "PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo", "PYTHONPATH": "site"}
    attempt = LocalAttempt(tmp_path, SELF_PORTRAIT, env=env if known_ahead else {**env, "TO": "{o1}"})
    outcome = attempt.run()
    assert outcome.error is None
    plain = [sys.executable, tmp_path / "app.py", "plain"]
    subprocess.run(plain, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, check=True)
    assert json.loads(attempt.output.read_text()) == json.loads((tmp_path / "plain").read_text())
    assert str(tmp_path / "beside.py") in outcome.modules


def test_a_script_that_is_edited_while_it_waits_runs_as_edited(tmp_path):
    attempt = LocalAttempt(tmp_path, "print('before')")
    (tmp_path / "app.py").write_text("print('after')")
    assert attempt.run().error is None and attempt.log == "after\n"

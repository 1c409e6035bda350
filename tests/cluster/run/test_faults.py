"""Whatever dies, each output is whole, the status is true, and nothing is left running.

One real case for each kind of fault; tests/quick/actors/run strikes at every other point, on a fake back end.
With `-s`, each case prints its row of the fault matrix.
"""

import shutil
import signal
import subprocess
import time

import psutil
import pytest
from cluster_kit import runtime_processes, wait_for
from fault_kit import (
    add_pair,
    run_processes,
    seed,
    seed_version,
    staging_left,
    start_version,
    versions,
    victims,
)

from paceline.api.runs import find_run

OLD, NEW = ("old",) * 3, ("new",) * 3


class Trial:
    """Old outputs exist, and a run that would replace them is held half-way through its write."""

    def __init__(self, project):
        self.project = project
        add_pair(project)
        seed_version(project, "old")
        project.write("hold", "")
        self.running = start_version(project, "new")
        self.half_way()

    def half_way(self):
        """Waits until the write gets there, or gets there again. Returns the script's process id."""
        self.script = self.running.await_signal("half-way")
        (self.project / "half-way").unlink()
        return self.script

    def strike(self, blow):
        self.struck_at = time.monotonic()
        blow()
        (self.project / "hold").unlink(missing_ok=True)

    def judge(self, name, code, outputs, strays):
        outcome = self.running.finish().expect(code)
        seconds = time.monotonic() - self.struck_at
        wait_for(lambda: not strays(), "the processes to end", limit=30)
        print(f"\nFAULT {name}: exit {code} after {seconds:.1f} s, outputs {outputs[0]}, 0 processes left")
        assert versions(self.project) == outputs
        return outcome


def kill_one(kind):
    (victim,) = victims(kind, runtime_processes())
    victim.kill()


def test_killed_processes_are_recovered_within_the_run(project):
    trial = Trial(project)
    first_attempt = trial.script
    kill_one("controller")
    kill_one("executor")
    assert trial.half_way() == first_attempt
    trial.strike(lambda: kill_one("application"))
    outcome = trial.judge("kill -9 controller, executor and application", 0, NEW, run_processes)
    assert outcome["produce"]["attempts"] == 2
    assert not staging_left(project)


def test_an_ended_run_keeps_the_old_outputs_and_resumes(project):
    trial = Trial(project)
    refusal = start_version(project, "other").finish().expect(2)
    assert find_run(project / ".paceline", None) in refusal.stderr
    for victim, sent, code in [
        ("paceline", signal.SIGKILL, -9),
        ("paceline", signal.SIGTERM, 130),
        ("run driver", signal.SIGKILL, 1),
    ]:
        trial.struck_at = time.monotonic()
        trial.running.process.send_signal(sent) if victim == "paceline" else kill_one(victim)
        trial.judge(f"{sent.name} {victim}", code, OLD, run_processes)
        assert project.call("show", "--json").result["status"] == ("failed" if code == 1 else "cancelled")
        trial.running = project.begin("resume")
        trial.half_way()
    (project / "hold").unlink()
    trial.running.finish().expect()
    assert versions(project) == NEW and not staging_left(project)


MISBEHAVIOUR = {
    "hangs": "sc.parallelize([0], 1).foreach(lambda _: time.sleep(600))",
    "freezes": "import signal as signals; sc.range(2).count(); os.kill(os.getpid(), signals.SIGSTOP)",
    "writes-nothing": "",
    "dies-half-way": "sc.parallelize([1, 1, 0], 3).map(lambda n: 1 / n).saveAsTextFile(sys.argv[1])",
}


def test_misbehaving_scripts_fail_beside_a_healthy_one(project):
    for name, code in MISBEHAVIOUR.items():
        seed(project, f"out/{name}", "old")
        project.add(
            name, code, o=[f"out/{name}"], **({"timeout": 10} if name in ("hangs", "freezes") else {})
        )
    project.add("healthy", "sc.range(3).saveAsTextFile(sys.argv[1])", o=["out/healthy"])
    outcome = project.run("--slots", "5").expect(1)
    assert outcome.statuses == {**dict.fromkeys(MISBEHAVIOUR, "failed"), "healthy": "succeeded"}
    wait_for(lambda: not run_processes(), "the processes to end", limit=10)
    for name in MISBEHAVIOUR:
        assert project.lines(f"out/{name}") == ["old"]
        seconds = outcome[name]["end"] - outcome[name]["start"]
        print(f"\nFAULT script {name}: exit 1, failed after {seconds:.1f} s, outputs old, 0 processes left")


@pytest.mark.parametrize("holds_state", [pytest.param(False, marks=pytest.mark.slow), True])
def test_a_full_disk_fails_the_run_and_a_resume_finishes_it(project, holds_state, request):
    small = project / "small"
    small.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", small], check=False).returncode:
        pytest.skip("mounting a small disk needs root")
    request.addfinalizer(lambda: subprocess.run(["umount", "--lazy", small], check=True))
    for name in ("out", ".paceline") if holds_state else ("out",):
        (project / name).mkdir(exist_ok=True)
        shutil.move(project / name, small / name)
        (project / name).symlink_to(small / name)
    trial = Trial(project)
    trial.strike(
        lambda: subprocess.run(
            ["dd", "if=/dev/zero", f"of={small}/ballast"], capture_output=True, check=False
        )
    )
    outcome = trial.judge(f"full disk, state on it: {holds_state}", 1, OLD, run_processes)
    assert "No space left" in outcome.stderr and "paceline/cli" not in outcome.stderr
    (small / "ballast").unlink()
    project.call("resume").expect()
    assert versions(project) == NEW


@pytest.mark.slow
def test_a_dead_session_is_replaced_and_a_cold_run_leaves_nothing(cold_project):
    cold_project.add("remember", "from paceline import app\napp.write(1, sc.range(4))", o=["mem:kept"])
    add_pair(cold_project)
    cold_project.configuration[1]["after"] = ["remember"]
    recall = "from paceline import app\nassert app.read(1).sum() == 6"
    cold_project.add("recall", recall, i=["#remember.o1"], after=["consume"])
    before = runtime_processes()
    cold_project.write("hold", "")
    running = start_version(cold_project, "new")
    running.await_signal("half-way")
    ours = runtime_processes() - before
    listening = {
        each.laddr.ip
        for process in ours
        for each in process.net_connections()
        if each.status == psutil.CONN_LISTEN
    }
    assert listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    (jvm,) = victims("spark driver", ours)
    jvm.kill()
    struck_at = time.monotonic()
    (cold_project / "hold").unlink()
    outcome = running.finish().expect()
    assert not runtime_processes() - before
    assert [each["attempts"] for each in outcome.result["applications"]] == [2, 2, 1, 1]
    assert versions(cold_project) == NEW
    seconds = time.monotonic() - struck_at
    print(f"\nFAULT kill -9 spark driver: exit 0 after {seconds:.1f} s, outputs new, 0 processes left")

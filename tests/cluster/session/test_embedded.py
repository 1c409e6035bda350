"""Runs that start their own Ray and Spark, or join the caller's Ray."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from cluster_kit import EXAMPLES, PACELINE, Running, describe, runtime_processes, wait_for


def test_the_five_application_example_runs_and_is_then_reused_without_ray(project):
    ignored = shutil.ignore_patterns("out", ".paceline")
    shutil.copytree(EXAMPLES / "five", project.folder, dirs_exist_ok=True, ignore=ignored)
    project.write("spark.json", json.dumps({"spark": project.spark}))
    command = ("run", "applications.json", "diamond.json", "spark.json", "--json")
    outcome = project.call(*command).expect()
    second, third = outcome["SA2"], outcome["SA3"]
    assert second["start"] < third["end"] and third["start"] < second["end"]
    (project / ".paceline/warm-session").unlink()
    again = project.call(*command, env={"JAVA_HOME": "/nowhere"}).expect()
    assert set(again.statuses.values()) == {"reused"}


@pytest.mark.parametrize(
    ("sent", "code", "program"),
    [(signal.SIGINT, 130, r"\S*raylet "), (signal.SIGKILL, -9, r"\S*java .*raydp")],
    ids=["interrupted-in-ray", "killed-in-spark"],
)
def test_nothing_is_left_when_a_run_is_ended_while_it_starts(cold_project, sent, code, program):
    cold_project.add("app", "")
    before = runtime_processes()
    running = cold_project.start()
    wait_for(lambda: any(re.match(program, describe(each)) for each in runtime_processes() - before), program)
    running.process.send_signal(sent)
    running.finish().expect(code)
    wait_for(lambda: not runtime_processes() - before, "the processes to end", limit=0 if code == 130 else 10)


def test_the_spark_block_tables_and_secrets(cold_project):
    cold_project.write(
        "conf/spark-defaults.conf", "# mine\nspark.demo.fromfile   yes\nspark.master local[1]\n"
    )
    cold_project.spark |= {
        "executors": 2,
        "cores": 1,
        "memory": "600m",
        "driver-memory": "900m",
        "conf-dir": "conf",
    }
    cold_project.spark["conf"]["spark.demo.password"] = "hush-conf é"
    cold_project.add(
        "writer",
        """
        import psutil
        conf = sc.getConf()
        assert conf.get("spark.demo.fromfile") == "yes"
        assert conf.get("spark.demo.password") == "hush-" + "conf é"
        assert sc._jsc.sc().getExecutorIds().size() == 2 and conf.get("spark.executor.memory") == "600m"
        assert 800 < sc._jvm.java.lang.Runtime.getRuntime().maxMemory() >> 20 <= 900
        assert sc.range(1).map(lambda _: os.environ["TOKEN"]).collect() == ["hush-" + "env"]
        assert not [each for each in psutil.process_iter(["cmdline"]) if "hush-" in str(each.info["cmdline"])]
        spark.range(3).write.mode("overwrite").saveAsTable(sys.argv[1])
        """,
        o=["table:numbers"],
        env={"TOKEN": {"from-env": "MY_TOKEN"}},
    )
    cold_project.add(
        "reader",
        "assert spark.table(sys.argv[1]).count() == 3\nraise ValueError(os.environ['TOKEN'])",
        i=["#writer.o1"],
        env={"TOKEN": {"from-env": "MY_TOKEN"}},
    )
    before = runtime_processes()
    outcome = cold_project.run(env={"MY_TOKEN": "hush-env"}).expect(1)
    assert not runtime_processes() - before
    assert outcome.statuses == {"writer": "succeeded", "reader": "failed"}, outcome.stderr
    first, *_, last = outcome["reader"]["error"].splitlines()
    assert first == last == "ValueError: [redacted]"
    assert "hush-" not in outcome.stdout + outcome.stderr
    for path in (cold_project / ".paceline").rglob("*"):
        assert not path.stat().st_mode & 0o077, path
        assert path.is_dir() or path.parent.name == "logs" or b"hush-" not in path.read_bytes(), path


def stop_as_ray_stops_a_job(process):
    """SIGTERM to the whole tree, and SIGKILL to what is left three seconds later."""
    tree = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    for number in (signal.SIGTERM, signal.SIGKILL):
        for each in tree:
            with contextlib.suppress(psutil.Error):
                each.send_signal(number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(3)


@pytest.mark.slow
@pytest.mark.parametrize("stopped_in", ["command", "app"])
def test_a_stopped_job_leaves_nothing_and_a_program_resumes_it_on_its_own_ray(cold_project, stopped_in):
    hold = 'echo 10 >"$0"; test -e stopped || { echo $$ >pid; mv pid running; exec sleep 600; }'
    cold_project.add("command", command=["sh", "-c", hold, "{o1}"], o=["held"])
    cold_project.add(
        "app",
        """
        assert sc.getConf().get("spark.executor.cores") == "3"  # half of the cluster, as planned
        Path(sys.argv[1]).write_text(str(sc.range(5).sum()))
        if not (HERE / "stopped").exists():
            signal("running", os.getpid())
            time.sleep(600)
        """,
        o=["sum"],
    )
    del cold_project.spark["memory"]  # so that the whole session has its default size
    program = cold_project.write(
        "program.py",
        """
        import json, os, pathlib, time, ray, paceline
        os.environ.update(RAY_enable_worker_prestart="0", RAY_prestart_worker_first_driver="0")
        ray.init(num_cpus=6, include_dashboard=False)
        kept = ray.put("mine")
        pathlib.Path("part").write_text(ray.get_runtime_context().gcs_address)
        os.rename("part", "address")
        while not os.path.exists("stopped"):
            time.sleep(0.05)
        results = [paceline.resume(deadline=300), paceline.run(paceline.load("pipeline.json"))]
        assert ray.get(kept) == "mine"
        assert ray.get(ray.remote(num_cpus=6)(lambda: 1).remote(), timeout=60) == 1
        print(json.dumps([each.to_dict() for each in results]))
        """,
    )
    owner = Running([sys.executable, program], cold_project.folder, None)
    try:
        address = owner.await_signal("address")
        planned = cold_project.call("plan", cold_project.save(), "--address", address, "--json").expect()
        job = cold_project.start("--address", address, "--only", stopped_in)
        script = psutil.Process(int(job.await_signal("running")))
        assert planned.result["slots"] == 3
        ours = {Path(each.cwd()) for each in psutil.Process(job.process.pid).children()}
        stop_as_ray_stops_a_job(job.process)
        assert job.finish().expect(130).statuses[stopped_in] == "cancelled"
        assert cold_project.call("show", "--json").result["reason"] == "interrupted by SIGTERM"
        assert not describe(script) and not any(map(Path.exists, ours))
        assert not [each for name in ("sum", "held") for each in cold_project.folder.rglob(name)]
    finally:
        cold_project.write("stopped", "")
        outcome = owner.finish()
    resumed, again = json.loads(outcome.expect().stdout.splitlines()[-1])
    assert (resumed["met"], again["status"]) == (True, "succeeded")
    assert cold_project.lines("sum") == cold_project.lines("held") == ["10"]


def test_ray_is_told_of_the_cores_that_the_affinity_leaves(cold_project):
    cold_project.add("wide", command=["true"], cpus=2)
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    outcome = Running([*one_core, *PACELINE, "run", cold_project.save()], cold_project.folder, None).finish()
    assert "there is: 1 CPU and" in outcome.expect(2).stderr

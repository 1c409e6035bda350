"""Runs that start their own Ray and Spark, or join the caller's Ray."""

import json
import shutil
import signal
import sys

import pytest
from cluster_kit import EXAMPLES, Running, describe, runtime_processes, wait_for


def test_the_five_application_example_runs_and_is_then_reused_without_ray(cold_project):
    shutil.copytree(
        EXAMPLES / "five",
        cold_project.folder,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("out", ".paceline"),
    )
    before = runtime_processes()
    command = ("run", "applications.json", "diamond.json", "--json")
    outcome = cold_project.call(*command).expect()
    assert not runtime_processes() - before
    second, third = outcome["SA2"], outcome["SA3"]
    assert second["start"] < third["end"] and third["start"] < second["end"]
    again = cold_project.call(*command, env={"JAVA_HOME": "/nowhere"}).expect()
    assert set(again.statuses.values()) == {"reused"}


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_nothing_is_left_when_a_run_is_ended_while_spark_starts(cold_project, sent, code):
    cold_project.add("app", "")
    before = runtime_processes()
    running = cold_project.start()
    wait_for(lambda: any("DefaultWorker" in describe(each) for each in runtime_processes() - before), "a JVM")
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
    assert outcome["reader"]["error"].endswith("ValueError: [redacted]")
    assert "hush-" not in outcome.stdout + outcome.stderr
    for path in (cold_project / ".paceline").rglob("*"):
        assert not path.stat().st_mode & 0o077, path
        assert path.is_dir() or path.parent.name == "logs" or b"hush-" not in path.read_bytes(), path


def test_run_twice_inside_a_program_with_its_own_ray(cold_project):
    cold_project.add("app", "Path(sys.argv[1]).write_text(str(sc.range(5).sum()))", o=["sum"])
    cold_project.save()
    program = cold_project.write(
        "program.py",
        """
        import json, ray, paceline
        ray.init(num_cpus=2, include_dashboard=False)
        kept = ray.put("mine")
        pipeline = paceline.load("pipeline.json")
        results = [paceline.run(pipeline, deadline=300, force=True).to_dict() for _ in range(2)]
        assert ray.get(kept) == "mine"
        assert ray.get(ray.remote(num_cpus=2)(lambda: 1).remote(), timeout=60) == 1
        print(json.dumps(results))
        """,
    )
    outcome = Running([sys.executable, program], cold_project.folder, None).finish().expect()
    results = json.loads(outcome.stdout.splitlines()[-1])
    assert [(each["met"], each["applications"][0]["status"]) for each in results] == [(True, "succeeded")] * 2
    assert cold_project.lines("sum") == ["10"]


def test_a_session_that_can_never_fit_fails_with_the_numbers(cold_project):
    cold_project.spark |= {"executors": 3, "cores": 512}
    cold_project.add("app", "")
    assert "3 executors of 512 cores" in cold_project.run().expect(2).stderr

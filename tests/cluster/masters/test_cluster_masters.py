"""A standalone cluster on other hosts, and YARN with HDFS. Spark starts slowly, so each run shows much."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from cluster_kit import EXAMPLES, Project, runtime_processes, wait_for
from jar_kit import build_jar
from master_kit import pack_environment, running_standalone, running_yarn

from paceline.system.processes import kill_tree

pytestmark = pytest.mark.slow

WAITING = "The wait counts against the deadline."
UPPER = """
    public class Upper {
        public static void main(String[] args) {
            var context = new org.apache.spark.api.java.JavaSparkContext(new org.apache.spark.SparkConf());
            context.textFile(args[0]).map(line -> line.toUpperCase()).saveAsTextFile(args[1]);
        }
    }
"""
ON_EXECUTORS = """
    import helper
    from paceline import app
    def look(_):
        import only_packed
        assert "paceline-modules.zip" in app.__file__, app.__file__
        return f"{helper.NAME} {only_packed.ANSWER} {open('note.txt').read()} {os.path.isdir('env/bin')}"
    sc.parallelize(range(2), 2).map(look).saveAsTextFile(sys.argv[-1])
"""
# The first task of its second stage stops there once, so that its executor takes shuffle files with it.
INTERRUPTED = """
    import socket
    def pause(pair):
        if pair[0] == 0 and not (HERE / "victim").exists():
            signal("victim", f"{socket.gethostname()} {executor_pid()}")
            time.sleep(600)
        return f"{pair[0]} {pair[1]}"
    def executor_pid():
        return Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1]
    sums = sc.parallelize(range(100), 4).map(lambda n: (n % 2, n)).reduceByKey(lambda a, b: a + b, 2)
    sums.map(pause).saveAsTextFile(sys.argv[-1])
"""
# Half of it goes with the killed executor, and is made again by the code of an application that has ended.
HOLDS = """
    import helper
    from paceline import app
    app.write(1, sc.parallelize(range(8), 8).map(lambda n: f"{helper.NAME} {n}"))
"""
READS_HELD = "from paceline import app; app.read(1).saveAsTextFile(sys.argv[-1])"


@pytest.fixture(scope="module", params=["standalone", "yarn"])
def cluster(request, tmp_path_factory):
    running = running_standalone if request.param == "standalone" else running_yarn
    with running(tmp_path_factory.mktemp(request.param)) as found:
        yield found


def project_on(cluster, conf=None, warm=None, **spark):
    spark = {**cluster.spark, "executors": 1, "cores": 1, **spark}
    spark["conf"] = spark["conf"] | (conf or {})
    return Project(Path(tempfile.mkdtemp(dir=cluster.shared)), spark, warm, cluster.env)


def await_only(cluster, *applications):
    wait_for(lambda: cluster.active() == list(applications), "the cluster to drop the application", limit=60)


def needs_other_hosts(cluster):
    if cluster.master == "yarn":
        pytest.skip("the mini cluster's executors see this host's disk")


def test_scripts_and_jars_run_with_a_packed_environment_and_survive_a_killed_worker(cluster):
    before = runtime_processes()
    project = project_on(cluster, executors=2, archives=["env.tar.gz#env"])
    pack_environment(project.folder)
    project.write("helper.py", "NAME = 'sibling'")
    project.write("note.txt", "added")
    project.add("shared", ON_EXECUTORS, o=["out/shared"], files=["note.txt"])
    project.add("holds", HOLDS, o=["mem:held"], after=["shared"])
    project.add("interrupted", INTERRUPTED, o=["out/sums"], after=["holds"])
    project.add("reads", READS_HELD, i=["#holds.o1"], o=["out/held"], after=["interrupted"])
    project.add("own", ON_EXECUTORS, o=["out/own"], files=["note.txt"], isolated=True, after=["reads"])
    project.add("jar", path=build_jar(project, "Upper.java", UPPER, "Upper"), i=["#own.o1"], o=["out/jar"])
    for each in project.applications[-2:]:
        each["spark"] = {"executors": 1, "cores": 1, "memory": "512m"}
    run = project.start()
    host, pid = run.await_signal("victim").split()
    cluster.kill_worker(host, int(pid))
    outcome = run.finish().expect()
    assert project.lines("out/shared") == project.lines("out/own") == ["sibling 42 added True"] * 2
    assert project.lines("out/jar") == ["SIBLING 42 ADDED TRUE"] * 2
    assert project.lines("out/sums") == ["0 2450", "1 2500"]
    assert project.lines("out/held") == [f"sibling {n}" for n in range(8)]
    assert outcome["interrupted"]["attempts"] == outcome["holds"]["attempts"] == 1
    await_only(cluster)
    wait_for(
        lambda: not [each for each in runtime_processes() - before if "paceline" in str(each.cmdline())],
        "ends",
    )


@pytest.mark.parametrize("ending", ["failure", "SIGINT", "SIGKILL"])
def test_no_application_is_left_however_a_run_ends(cluster, ending):
    project = project_on(cluster)
    project.add("a", "signal('running'); await_signal('go'); raise ValueError('no good')")
    run = project.start()
    run.await_signal("running")
    assert len(cluster.active()) == 1
    if ending == "failure":
        project.write("go", "")
    else:
        run.process.send_signal(signal.Signals[ending])
    run.finish().expect({"failure": 1, "SIGINT": 130, "SIGKILL": -9}[ending])
    await_only(cluster)


def test_ctrl_c_leaves_no_application_nor_does_a_kill_of_all_that_waits_behind_it(cluster):
    if cluster.master != "yarn":
        pytest.skip("a standalone master drops a waiting application by itself")

    def submitted(count):
        project = project_on(cluster, {"spark.yarn.queue": "single"})
        project.add("a", "signal('running'); time.sleep(600)")
        run = project.start()
        wait_for(lambda: len(cluster.active()) == count, "the application")
        return run

    first, holder = submitted(1), cluster.active()
    waiting = submitted(2)
    kill_tree(waiting.process.pid)
    waiting.finish().expect(-9)
    await_only(cluster, *holder)
    first.await_signal("running")
    first.process.send_signal(signal.SIGINT)
    first.finish().expect(130)
    await_only(cluster)


def test_doctor_names_the_executors_versions_and_what_they_do_not_see(cluster, tmp_path):
    project = project_on(cluster)
    project.add("a", "", o=[str(tmp_path / "out")])
    found = project.call("doctor", project.save(), "--json").result
    ((host,),) = (each["hosts"] for each in found["masters"])
    assert host["versions"]["python"].startswith(f"3.{sys.version_info.minor}.")
    faults = [each["message"] for each in found["faults"]]
    assert [f"is not shared with {host['host']}" in each for each in faults] == [True] * (
        cluster.master != "yarn"
    )
    await_only(cluster)


def test_an_isolated_application_is_refused_an_output_that_is_not_shared(cluster, tmp_path):
    needs_other_hosts(cluster)
    project = project_on(cluster)
    project.add("a", "spark.range(9).write.csv(sys.argv[1])", o=[str(tmp_path / "out")], isolated=True)
    outcome = project.run().expect(1)
    assert f"where {tmp_path / 'out'} is written, is not shared with 10.78.0." in outcome["a"]["error"]
    assert not (tmp_path / "out").exists()
    await_only(cluster)


class TestWithAWarmSessionThatFillsTheCluster:
    @pytest.fixture(scope="class")
    def warm(self, cluster):
        conf = {"spark.yarn.queue": "single", "spark.sql.warehouse.dir": f"file:{cluster.shared}/tables"}
        owner = project_on(cluster, conf, executors=1 if cluster.master == "yarn" else 2, cores=2)
        owner.add("nothing", "")
        owner.call("up", owner.save()).expect()
        yield owner
        owner.call("down").expect()
        await_only(cluster)

    def borrow(self, cluster, warm):
        return project_on(cluster, warm=warm / ".paceline", **warm.spark)

    def with_example(self, cluster, warm, name, prepare):
        project = self.borrow(cluster, warm)
        shutil.copytree(EXAMPLES / name, project.folder, dirs_exist_ok=True)
        subprocess.run(prepare, cwd=project.folder, env=os.environ | {"PYTHON": sys.executable}, check=True)
        project.write("master.json", json.dumps({"spark": project.spark}))
        return project

    def run_example(self, project, deadline):
        outcome = project.call("run", "pipeline.json", "master.json", "--deadline", deadline, "--json")
        print(outcome.stderr)
        assert outcome.expect().result["met"] and "Warning: The warm session" not in outcome.stderr
        return outcome

    def test_the_languages_example_meets_its_deadline(self, cluster, warm):
        project = self.with_example(cluster, warm, "languages", ["./build"])
        self.run_example(project, "1m")
        assert [line.partition(":")[0] for line in project.lines("out/totals.txt")] == [
            "shop 0",
            "shop 1",
            "shop 2",
        ]

    def test_the_mllib_example_meets_its_deadline(self, cluster, warm):
        project = self.with_example(cluster, warm, "mllib", [sys.executable, "make_data.py"])
        lines, out = project.lines, "out"
        if cluster.master == "yarn":
            hdfs, digits = cluster.hadoop, "data/generated/digits.csv"
            lines, out = hdfs.lines, hdfs.new_folder()
            hdfs.write(f"{out}/digits.csv", (project / digits).read_text())
            text = (project / "pipeline.json").read_text().replace(digits, f"{out}/digits.csv")
            project.write("pipeline.json", text.replace('"out/', f'"{out}/'))
        outcome = self.run_example(project, "150s")
        assert list(outcome.statuses.values()) == ["succeeded"] * 7
        assert len(lines(f"{out}/svm-3/data")) == 1 + 1797
        assert json.loads(*lines(f"{out}/svm-3/score"))["score"] > 0.6

    def test_a_task_on_another_host_is_stopped_before_it_repeats_an_effect(self, cluster, warm, tmp_path):
        needs_other_hosts(cluster)
        project = self.borrow(cluster, warm)
        code = """
            def alert(_):
                with open(HERE / "alerts", "a") as alerts:
                    print("sent", file=alerts)
            sc.parallelize([1], 1).map(alert).count()
            Path(sys.argv[1]).write_text(sys.argv[2])
        """
        project.add("a", code, o=["out"], levels=[1, 2])
        (project / ".paceline").rename(tmp_path / "state")  # where the workers do not see it
        outcome = project.run("--deadline", "1h", "--state", tmp_path / "state").expect()
        assert (outcome["a"]["level"], project.lines("alerts")) == (1, ["sent"])

    def test_paths_that_executors_do_not_share_are_refused(self, cluster, warm, tmp_path):
        needs_other_hosts(cluster)
        project = self.borrow(cluster, warm)
        (tmp_path / "in.txt").write_text("the driver's\n")
        project.add("a", "", i=[str(tmp_path / "in.txt")], o=[str(tmp_path / "out")])
        said = project.run().expect(2).stderr
        assert f"where {tmp_path / 'out'} is written, is not shared with 10.78.0." in said
        assert f"The input {tmp_path / 'in.txt'} is missing on 10.78.0." in said

    def test_so_are_those_that_no_port_names(self, cluster, warm, tmp_path):
        needs_other_hosts(cluster)
        project = self.borrow(cluster, warm)
        (tmp_path / "in.txt").write_text("the driver's\n")
        stale = f"""
            def leave_copy(_):
                os.makedirs("{tmp_path}", exist_ok=True)
                Path("{tmp_path}/in.txt").write_text("old\\n")
            sc.parallelize(range(8), 8).foreach(leave_copy)
            print(spark.read.text("{tmp_path}/in.txt").collect())
        """
        project.add("reads", stale)
        project.add("frame", f"spark.range(0, 9, 1, 1).write.parquet('{tmp_path}/frame')")
        project.add("rdd", f"sc.parallelize([1], 1).saveAsTextFile('{tmp_path}/rdd')")
        outcome = project.run("--slots", "3").expect(1)
        assert "has 4 bytes and not the driver's 13" in outcome["reads"]["error"]
        for name in ("frame", "rdd"):
            assert f"{tmp_path / name} is not shared with 10.78.0." in outcome[name]["error"]
            assert not (tmp_path / name / "_SUCCESS").exists()

    def queued(self, cluster, isolated=False, **spark):
        project = project_on(cluster, {"spark.yarn.queue": "single"}, **spark)
        project.add("a", "sc.range(1).count()", isolated=isolated)
        return project

    @pytest.mark.parametrize("isolated", [False, True], ids=["shared", "isolated"])
    def test_a_wait_in_the_queue_is_shown_and_has_an_end(self, cluster, warm, isolated):
        holders = cluster.active()
        outcome = self.queued(cluster, isolated, **{"queue-timeout": 12}).run().expect(1 if isolated else 2)
        assert WAITING in outcome.stderr and f"{cluster.master} gave no executor in 12s" in outcome.stderr
        await_only(cluster, *holders)

    @pytest.mark.parametrize("ending", ["deadline", "SIGKILL"])
    def test_a_run_that_ends_in_the_queue_leaves_nothing_there(self, cluster, warm, ending):
        holders = cluster.active()
        stops = ("--deadline", "45", "--on-miss", "stop") if ending == "deadline" else ()
        run = self.queued(cluster).start(*stops)
        wait_for(lambda: len(cluster.active()) == 2 or run.process.poll() is not None, "the queue")
        assert len(cluster.active()) == 2, run.progress
        if not stops:
            run.process.kill()
        run.finish().expect(3 if stops else -9)
        await_only(cluster, *holders)

"""What would leak between the applications of one Spark session, and does not."""

import json
import os
import signal
import time

import pytest
from cluster_kit import wait_for
from fault_kit import run_processes

PRIVATE = """
    from pyspark import SparkFiles
    from pyspark.sql.functions import udf
    me, other = sys.argv[1:3]
    sc.addFile("lookup.txt")
    sc.addPyFile("lib/extra.py")
    spark.conf.set("spark.sql.session.timeZone", os.environ["ZONE"])
    spark.createDataFrame([(me,)], "who string").createOrReplaceTempView("mine")
    signal(me + "-ready"); await_signal(other + "-ready")

    def look(_):
        import extra, utils
        added = open(SparkFiles.get("lookup.txt")).read()
        listed = open(SparkFiles.get("listed.txt")).read()
        return {utils.NAME, extra.NAME, added, listed, os.environ["WHO"], open("data.txt").read()}

    assert look(0) == {me}
    assert sc.parallelize(range(4), 4).map(look).collect() == [{me}] * 4
    assert spark.range(1).select(udf(lambda n: ",".join(look(n)))("id")).first()[0] == me
    assert spark.sql("select who from mine").first()[0] == me
    assert spark.conf.get("spark.sql.session.timeZone") == os.environ["ZONE"]
    assert spark.conf.get("spark.demo.who") == sc.getConf().get("spark.demo.who") == me
    assert sc.textFile("data.txt").collect() == [me]
    assert spark.read.text("data.txt").first()[0] == me
    assert spark.sql("select * from text.`data.txt`").first()[0] == me
    spark.table("mine").write.text("written")
    sc.parallelize([me], 1).saveAsTextFile("saved")
    signal(me + "-done"); await_signal(other + "-done")
"""


def test_two_at_once_have_their_own_folder_modules_files_environment_and_settings(project):
    for me, other, zone in (("a", "b", "Asia/Tokyo"), ("b", "a", "Europe/Paris")):
        for name in ("lookup.txt", "listed.txt", "data.txt"):
            project.write(f"{me} é/{name}", me)
        for name in ("utils.py", "lib/extra.py"):
            project.write(f"{me} é/{name}", f"NAME = {me!r}")
        project.add(
            me,
            PRIVATE,
            path=f"{me} é/main.py",
            cwd=f"{me} é",
            args=[me, other],
            env={"WHO": me, "ZONE": zone},
            conf={"spark.demo.who": me},
            files=[f"{me} é/listed.txt"],
        )
    project.run().expect()
    for me in "ab":
        assert project.lines(f"{me} é/written") == project.lines(f"{me} é/saved") == [me]


def test_edited_modules_and_files_reach_the_executors_and_no_daemon_stays(project):
    project.add(
        "app",
        """
        from pyspark import SparkFiles
        sc.addFile("added.txt")
        def look(_):
            import utils
            return utils.N + open(SparkFiles.get("added.txt")).read()
        sc.parallelize([0], 1).map(look).saveAsTextFile(sys.argv[1])
        """,
        o=["out"],
    )
    for version in "12":
        project.write("utils.py", f"N = {version!r}")
        project.write("added.txt", version)
        project.run().expect()
        assert project.lines("out") == [version * 2]
    wait_for(lambda: not run_processes(), "the daemons to exit", limit=10)


@pytest.mark.slow
def test_a_second_thread_belongs_to_its_application(project):
    code = """
        import threading
        from pyspark.ml.feature import StringIndexer
        me, other, codec = sys.argv[1:]
        spark.conf.set("spark.sql.parquet.compression.codec", codec)
        model = StringIndexer(inputCol="w", outputCol="n").fit(spark.createDataFrame([("x",)], "w string"))
        signal(me); await_signal(other)
        seen = []
        def work():
            seen.extend(sc.getLocalProperty(k) for k in ("spark.job.description", "spark.scheduler.pool"))
            model.save(me + "-model")
        thread = threading.Thread(target=work)
        thread.start(); thread.join()
        assert seen == [me, sc.getLocalProperty("spark.scheduler.pool")], seen
        signal(me + "-pool", seen[1]); await_signal(other + "-pool")
    """
    project.add("a", code, args=["a", "b", "gzip"])
    project.add("b", code, args=["b", "a", "zstd"])
    project.run().expect()
    assert list((project / "a-model/data").glob("*.gz.parquet"))
    assert list((project / "b-model/data").glob("*.zstd.parquet"))
    assert (project / "a-pool").read_text() != (project / "b-pool").read_text()


def test_a_republished_path_is_read_anew_though_another_application_cached_it(project):
    project.add(
        "writer", "spark.createDataFrame([('old',)], 'v string').write.parquet(sys.argv[1])", o=["data"]
    )
    project.run().expect()
    project.applications.clear(), project.configuration.clear()
    project.add(
        "holder",
        """
        assert spark.read.parquet("data").cache().first().v == "old"
        signal("cached"); await_signal("read")
        """,
    )
    project.add(
        "writer",
        "await_signal('cached'); spark.createDataFrame([('new',)], 'v string').write.parquet(sys.argv[1])",
        o=["data"],
    )
    project.add("reader", "signal('read', spark.read.parquet(sys.argv[1]).first().v)", i=["#writer.o1"])
    project.run().expect()
    assert (project / "read").read_text() == "new"


def test_an_application_leaves_no_cache_thread_pool_or_hadoop_setting_behind(project):
    count = """
        threads = str(sc._jvm.Thread.getAllStackTraces().keySet().toString())
        # Spark's own two pools grow to 100 threads each whenever it clears many blocks.
        own = threads.count("Thread[") - threads.count("block-manager-")
        print("COUNTS", own, sc._jsc.sc().getAllPools().size())
        assert len(sc._jsc.sc().getRDDStorageInfo()) == 0
        assert spark._jsparkSession.sharedState().cacheManager().isEmpty()
        assert sc._jsc.hadoopConfiguration().get("textinputformat.record.delimiter") is None
        assert sc.getCheckpointDir() is None
        spark.range(1).count()
    """
    litter = """
        frames = [spark.range(n) for n in range(300)]
        frames[-1].cache().count()
        sc.parallelize(range(9)).map(str).cache().count()
        sc._jsc.hadoopConfiguration().set("textinputformat.record.delimiter", ";")
        sc.setCheckpointDir("checkpoints")
        assert sc._jsc.getPersistentRDDs().size() == 2
    """
    project.add("first", "spark.range(1).count()")
    project.add("before", count, after=["first"])
    project.add("litter", litter, after=["before"])
    project.add("later", count, after=["litter"])
    outcome = project.run().expect()
    before, later = (
        [int(n) for n in outcome.log(each).split("COUNTS")[1].split()[:2]] for each in ("before", "later")
    )
    assert later[0] < before[0] + 50
    assert later[1] == before[1]


def test_ending_or_clearing_caches_spares_those_of_others(project):
    project.add(
        "keeper",
        """
        frame = spark.range(77).cache()
        frame.count()
        signal("marked"); await_signal("gone")
        assert frame.storageLevel.useMemory and sc._jsc.getPersistentRDDs().size() == 1
        """,
    )
    project.add(
        "visitor", "await_signal('marked'); spark.range(77).count(); spark.catalog.clearCache(); spark.stop()"
    )
    project.add("after", "signal('gone')", spark=False, after=["visitor"])
    project.run().expect()


def test_a_stopped_application_ends_its_threads_own_groups_and_fit(project):
    project.add(
        "stopped",
        """
        import threading
        from pyspark.ml.classification import LinearSVC
        from pyspark.ml.linalg import Vectors
        def own_group():
            sc.setJobGroup("mine", "a group of my own")
            sc.parallelize([0], 1).foreach(lambda _: time.sleep(600))
        threading.Thread(target=own_group).start()
        rows = [(float(n % 2), Vectors.dense([n % 7, n % 5, n % 3])) for n in range(200)]
        data = spark.createDataFrame(rows, ["label", "features"]).coalesce(1).cache()
        data.count()
        signal("fitting")
        while True:
            LinearSVC(maxIter=100000, tol=0.0).fit(data)
        """,
        timeout=15,
    )
    project.add(
        "witness",
        """
        await_signal("over")
        assert list(sc.statusTracker().getActiveJobsIds()) == []
        names = [thread.getName() for thread in sc._jvm.java.lang.Thread.getAllStackTraces().keySet()]
        assert len({name for name in names if name.startswith("paceline ")}) == 1
        assert sc.parallelize(range(2), 2).barrier().mapPartitions(list).count() == 2  # both cores are free
        """,
    )
    running = project.start()
    wait_for(lambda: "stopped: failed" in running.progress, "the timeout")
    project.write("over", "")
    outcome = running.finish().expect(1)
    assert outcome.statuses == {"stopped": "failed", "witness": "succeeded"}, outcome.stderr
    assert (project / "fitting").exists()


def test_a_write_still_being_planned_never_commits(project):
    project.add(
        "planner",
        """
        # Optimising this plan takes seconds, during which there is no job to cancel.
        frame = spark.range(1)
        for n in range(7):
            frame = frame.union(frame.selectExpr(f"id + {n} as id")).distinct()
        signal("planning", os.getpid())
        frame.write.parquet("late")
        """,
        o=[{"path": "late", "write": "append"}],
        args=[],
    )
    running = project.start()
    running.await_signal("planning")
    time.sleep(0.3)
    running.process.send_signal(signal.SIGINT)
    running.finish().expect(130)
    project.applications.clear(), project.configuration.clear()
    project.add(
        "witness",
        """
        names = [thread.getName() for thread in sc._jvm.java.lang.Thread.getAllStackTraces().keySet()]
        assert len({name for name in names if name.startswith("paceline ")}) == 1
        """,
    )
    project.run().expect()
    assert not list(project.folder.glob("late/part-*"))


def test_a_frozen_application_does_not_stall_a_healthy_one(project):
    project.add(
        "frozen",
        """
        def task(_):
            counter.add(1)
            signal("running", DRIVER); await_signal("is-frozen"); signal("task-done")
        DRIVER, counter = os.getpid(), sc.accumulator(0)
        sc.parallelize([0], 1).foreach(task)
        """,
    )
    project.add(
        "healthy",
        """
        await_signal("task-done")
        total = sc.accumulator(0)
        for _ in range(3):
            sc.parallelize(range(4), 2).foreach(total.add)
        signal("total", total.value)
        """,
    )
    running = project.start()
    frozen = int(running.await_signal("running"))
    os.kill(frozen, signal.SIGSTOP)
    try:
        project.write("is-frozen", "")
        assert running.await_signal("total") == "18"
    finally:
        os.kill(frozen, signal.SIGCONT)
    running.finish().expect()


def test_workers_forked_for_later_applications_share_no_state_and_no_random_numbers(project):
    draw = """
        import json, numpy.random, pyspark.mllib.linalg
        def draw(_):
            found = getattr(json, "left_behind", None), os.environ.get("FLAVOUR"), numpy.random.random()
            json.left_behind = True
            return found
        Path(sys.argv[1]).write_text(json.dumps(sc.parallelize([0], 1).map(draw).collect()[0]))
    """
    project.add("a", draw, o=["a.json"])
    project.add("b", draw, o=["b.json"], after=["a"])
    project.add("c", draw, o=["c.json"], after=["b"], env={"FLAVOUR": "mint"})
    project.run().expect()
    left, flavours, numbers = zip(
        *(json.loads((project / f"{n}.json").read_text()) for n in "abc"), strict=True
    )
    assert (left, flavours, len(set(numbers))) == ((None, None, None), (None, None, "mint"), 3)


def test_a_contexts_temporary_folder_goes_after_its_application(project):
    project.add("a", "signal('folder', sc._temp_dir); assert os.path.isdir(sc._temp_dir)")
    project.run().expect()
    wait_for(lambda: not os.path.exists((project / "folder").read_text()), "the folder to go", limit=30)


def test_local_files_get_the_rights_that_hadoops_own_commands_would_give(project):
    project.add(
        "a",
        """
        hadoop = sc._jvm.org.apache.hadoop.fs
        ours, plain = hadoop.FileSystem.getLocal(sc._jsc.hadoopConfiguration()), hadoop.RawLocalFileSystem()
        plain.initialize(ours.getUri(), ours.getConf())
        seen = []
        for files, folder in ((ours, HERE / "ours"), (plain, HERE / "plain")):
            folder.mkdir()
            folder.chmod(0o2775)
            files.create(hadoop.Path(f"{folder}/in/file")).close()
            files.mkdirs(hadoop.Path(f"{folder}/sticky"), hadoop.permission.FsPermission("1770"))
            files.setPermission(hadoop.Path(f"{folder}/sticky"), hadoop.permission.FsPermission("1777"))
            for name in ("in", "in/file", "sticky"):
                status = files.getFileStatus(hadoop.Path(f"{folder}/{name}"))
                rights = status.getPermission().toString(), status.getOwner(), status.getGroup()
                seen.append(((folder / name).stat().st_mode, *rights))
        assert seen[:3] == seen[3:], seen
        spark.range(1).write.json(f"{HERE}/ours/table")
        assert {each.stat().st_mode for each in HERE.glob("ours/table/*")} == {seen[4][0]}
        assert (HERE / "ours/table").stat().st_mode == seen[3][0]
        """,
    )
    project.run().expect()


def test_no_application_takes_anothers_partitioner_for_its_own_by_its_address(project):
    code = """
        split = sc.parallelize([(1, 1)]).partitionBy(2, abs)._jrdd
        Path(sys.argv[1]).write_text(f"{id(abs)} {split.partitioner().get().pyPartitionFunctionId()}")
    """
    project.add("a", code, o=["a.txt"])
    project.add("b", code, o=["b.txt"], after=["a"])
    project.run().expect()
    addresses, numbers = zip(*((project / f"{n}.txt").read_text().split() for n in "ab"), strict=True)
    assert (len(set(addresses)), len(set(numbers))) == (1, 2)

"""Scripts behave as they do under spark-submit."""

import zipfile


def test_every_way_to_start_stop_and_exit(project):
    project.add(
        "context",
        """
        import argparse
        from pyspark import SparkConf, SparkContext
        from pyspark.sql import SQLContext
        parser = argparse.ArgumentParser()
        parser.add_argument("--text")
        assert parser.parse_args().text == "a b; $(c) {json: 1}"
        assert __name__ == "__main__" and Path(__file__) == HERE / "context.py" and Path.cwd() == HERE
        conf = SparkConf().setMaster("local[1]").setAppName("mine").set("spark.sql.caseSensitive", "true")
        with SparkContext(conf=conf) as sc:
            assert sc.appName == "mine" and sc.master.startswith("ray://")
            assert SQLContext(sc).getConf("spark.sql.caseSensitive") == "true"
            shared = sc.broadcast({"n": 2})
            doubled = sc.parallelize(range(4)).map(lambda x: print("on an executor") or x * shared.value["n"])
            assert doubled.sum() == 12
        spark = SparkSession.builder.master("yarn").config("spark.executor.memory", "9g").getOrCreate()
        assert spark.conf.get("spark.sql.caseSensitive") == "false"
        for value in ("7", "2"):  # the second is the session's own
            SparkSession.builder.config("spark.sql.shuffle.partitions", value).getOrCreate()
            assert spark.conf.get("spark.sql.shuffle.partitions") == value
        spark.range(1).createOrReplaceTempView("v")
        spark.stop()
        spark = SparkSession.builder.getOrCreate()
        assert not spark.catalog.tableExists("v") and SparkSession.getActiveSession() is spark
        sys.exit(0)
        """,
        spark=False,
        args=["--text", "a b; $(c) {json: 1}"],
    )
    project.add(
        "untidy",
        """
        import atexit, logging.handlers, multiprocessing, threading
        logging.basicConfig(level=logging.INFO)
        logging.info("logged")
        buffered = logging.handlers.MemoryHandler(9, target=logging.FileHandler("buffered.txt"))
        logging.getLogger("held").addHandler(buffered)
        buffered.handle(logging.makeLogRecord({"msg": "flushed", "levelno": logging.INFO}))
        multiprocessing.Process(target=lambda: (time.sleep(0.5), signal("child.txt", "joined"))).start()
        os.system("echo from a child")
        import psutil
        actor = psutil.Process(os.getpgid(psutil.Process().parents()[1].pid))
        assert "ApplicationActor" in actor.cmdline()[0]
        left_open = open(sys.argv[1], "w")
        threading.Timer(0.2, lambda: left_open.write("thread\\n")).start()
        atexit.register(lambda: left_open.write("exit handler\\n"))
        """,
        spark=False,
        o=["untidy.txt"],
    )
    project.add("abrupt", "os._exit(0)", spark=False)
    outcome = project.run().expect()
    log = outcome.log("context")
    assert "spark.executor.memory has no effect" in log and "spark.master is overridden" in log
    assert "on an executor" in log and log.count("paceline:") == 2
    assert (project / "untidy.txt").read_text() == "thread\nexit handler\n"
    assert outcome.log("untidy").splitlines() == ["INFO:root:logged", "from a child"]
    assert project.lines("buffered.txt") + project.lines("child.txt") == ["flushed", "joined"]
    assert outcome["abrupt"]["attempts"] == 1


def test_py_files_and_rendered_files(project):
    project.write("single.py", "A = 'a'")
    project.write("lib/package/__init__.py", "B = 'b'")
    project.write("filelock.py", "D = 'd'")
    with zipfile.ZipFile(project / "bundle.zip", "w") as bundle:
        bundle.writestr("zipped.py", "C = 'c'")
    with zipfile.ZipFile(project / "later.zip", "w") as bundle:
        bundle.writestr("added.py", "E = 'e'")
    project.write("settings.json", '{"level": {quality}, "day": "{day}"}')
    project.add(
        "app",
        """
        import json
        from pyspark import SparkFiles
        sc.addPyFile("later.zip")
        sc.addArchive("later.zip#unpacked")
        def look(_):
            import added, filelock, package, single, zipped
            assert os.listdir(SparkFiles.get("unpacked")) == ["added.py"]
            assert json.load(open(SparkFiles.get("settings.json"))) == {"level": 7, "day": "2026-01-31"}
            return single.A + package.B + zipped.C + filelock.D + added.E
        assert sc.parallelize([0], 1).map(look).first() == look(0) == "abcde"
        """,
        levels=[3, 7],
        args=[],
        py_files=["single.py", "lib", "bundle.zip"],
        files=[{"path": "settings.json", "render": True}],
    )
    project.run(parameters={"day": "2026-01-31"}).expect()


def test_a_failure_shows_its_traceback_skips_what_needs_it_and_lets_the_rest_finish(project):
    project.add("broken", "def divide():\n    return 1 / 0\ndivide()", spark=False, o=["a"])
    project.add("consumer", "", spark=False, i=["#broken.o1"])
    project.add("status", "try: os._exit(4)\nexcept: pass", spark=False)
    project.add("silent", "", spark=False, o=["never"])
    project.add(
        "storage",
        "SparkSession.builder.config('spark.hadoop.fs.s3a.endpoint', 'x').getOrCreate()",
        spark=False,
    )
    project.add("fine", "Path(sys.argv[1]).write_text('ok')", spark=False, o=["fine.txt"])
    outcome = project.run().expect(1)
    assert [name for name, status in outcome.statuses.items() if status != "failed"] == ["consumer", "fine"]
    assert (outcome["consumer"]["status"], outcome["consumer"]["reason"]) == ("skipped", "upstream")
    error = outcome["broken"]["error"]
    assert "return 1 / 0" in error and "ZeroDivisionError" in error and "actors" not in error
    assert error.startswith("ZeroDivisionError") and "return 1 / 0" in outcome.stderr
    assert outcome["broken"]["log"] in outcome.stderr
    assert f"paceline resume {outcome.result['run']}" in outcome.stderr
    assert "status 4" in outcome["status"]["error"]
    assert "never" in outcome["silent"]["error"]
    assert "spark.hadoop.fs.s3a.endpoint" in outcome["storage"]["error"]
    assert project.lines("fine.txt") == ["ok"]
    assert "ZeroDivisionError" in project.call("logs", "broken").expect().stdout


def test_every_kind_of_path_port_can_run_twice(project):
    project.write("in/1.txt", "one\n")
    project.write("in/2.txt", "two\n")
    project.add(
        "app",
        """
        source, staged, in_place, appended = sys.argv[1:]
        lines = spark.read.text(source).coalesce(1)
        lines.write.text(staged)
        lines.write.text(in_place)
        lines.write.mode("append").text(appended)
        assert spark.read.text(staged).count() == sc.textFile(staged).count() == 2
        """,
        i=["in/*.txt"],
        o=[
            "out/staged",
            {"path": "out/in place", "write": "in-place"},
            {"path": "out/log", "write": "append"},
        ],
    )
    project.run().expect()
    project.run("--force").expect()
    assert project.lines("out/staged") == project.lines("out/in place") == ["one", "two"]
    assert project.lines("out/log") == ["one", "one", "two", "two"]

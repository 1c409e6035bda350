"""A session that changes its size, on RayDP and on a standalone cluster. Its tasks sleep."""

import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest
from cluster_kit import QUICK_JVM, Project
from master_kit import running_standalone

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# 24 tasks of a second. They ask for no number of partitions, and get that of the largest session.
SLEEPS = """
    assert sc.defaultParallelism == 6
    pause = float(os.environ.get("PAUSE", 1))
    sc.parallelize(range(24), 24).map(lambda n: time.sleep(pause) or n).saveAsTextFile(sys.argv[-1])
"""
TIMES = {"average": {1: 15, 2: 9, 3: 7}, "worst": {1: 19, 2: 14, 3: 12}}
EXECUTORS = """
def await_executors(count, limit):
    for _ in range(10 * limit):
        if sc._jsc.sc().getExecutorIds().size() == count:
            return
        time.sleep(0.1)
    raise TimeoutError(sc._jsc.sc().getExecutorIds().toString())
"""
# Each task leaves a file, so that one which runs again shows.
COUNTED = """
def counted(kind):
    def task(n):
        (HERE / f"{kind}-{n}-{time.time_ns()}").touch()
        time.sleep(1)
        return n % 2, n
    return sc.parallelize(range(6), 6).map(task)
"""


@pytest.fixture(scope="module", params=["raydp", "standalone"])
def new_project(request, tmp_path_factory):
    folder, on_ray = tmp_path_factory.mktemp(request.param), request.param == "raydp"
    with nullcontext() if on_ray else running_standalone(folder, workers=1, cores=6) as cluster:
        shared = folder if on_ray else cluster.shared
        # As on a Ray cluster that may gain nodes.
        conf = {**QUICK_JVM, "spark.sql.warehouse.dir": str(shared / "w"), "spark.paceline.newHosts": "true"}
        spark = {"memory": "512m"} if on_ray else cluster.spark
        spark = spark | {"executors": {"min": 1, "max": 3, "time-to-add": 15}, "cores": 2, "conf": conf}
        owner = Project(Path(tempfile.mkdtemp(dir=shared)), spark)
        owner.add("nothing", "", spark=False)
        owner.save()
        owner.call("up", "pipeline.json").expect()
        yield lambda: Project(Path(tempfile.mkdtemp(dir=shared)), spark, owner / ".paceline")
        owner.call("down").expect()


def sizes_of(outcome):
    print(outcome.stderr, outcome.result["spending"], flush=True)
    return [each["executors"] for each in outcome.result["spending"]["sizes"]]


def chain(project, count, **first):
    for at in range(count):
        keys = TIMES | (first if at == 0 else {})
        project.add(f"s{at}", SLEEPS, o=[f"out{at}"], after=[f"s{at - 1}"] * (at > 0), **keys)
    return project


def test_executors_go_only_when_no_memory_port_or_shuffle_needs_them(new_project):
    project = new_project()
    make = "from paceline import app\nawait_executors(3, 60)\napp.write(1, counted('port'))"
    side = """
sums = counted('map').reduceByKey(lambda a, b: a + b, 2)
sums.count()
signal('shuffled')
await_signal('read')
time.sleep(4)
await_executors(3, 1)
assert sorted(sums.collect()) == [(0, 6), (1, 9)]
"""
    read = """
from paceline import app
time.sleep(2)
await_signal('shuffled')
assert app.read(1).count() == 6
signal('read')
"""
    last = "await_executors(1, 20)\nassert sc.parallelize(range(4)).sum() == 6"
    pause = {"command": ["sleep", "2"], "average": 2}
    # By its times `make` needs every executor, and then it ends far ahead of them.
    project.add("make", EXECUTORS + COUNTED + make, o=["mem:pairs"], average={1: 3000, 3: 500})
    project.add("pause", after=["make"], **pause)
    project.add("side", EXECUTORS + COUNTED + side, after=["pause"], average=10)
    project.add("read", read, i=["#make.o1"], after=["pause"], average=10)
    project.add("last", EXECUTORS + last, after=["side", "read"], average=5, timeout=60)
    outcome = project.run("--deadline", "650", "--slots", "2")
    assert (sizes_of(outcome), outcome.code) == ([3, 1], 0)
    assert [len(list(project.folder.glob(f"{kind}-*"))) for kind in ("port", "map")] == [6, 6]


def test_it_stays_small_or_grows_as_the_deadline_needs(new_project):
    loose = chain(new_project(), 1).run("--deadline", "10m", "--price-per-executor-hour", "3600").expect()
    assert sizes_of(loose) == [1]

    # Even its sleep alone would take 60 s on one executor.
    project = chain(new_project(), 5)
    tight = project.run("--deadline", "60")
    assert sizes_of(tight)[0] > 1

    # The worst case fits one executor. Slowed, the sleep alone would take 96 s on that.
    project.applications, project.configuration = [], []
    slowed = chain(project, 3, env={"PAUSE": "6"}).run("--deadline", "90", "--force")
    assert sizes_of(slowed)[0] == 1 < max(sizes_of(slowed))
    assert "s0 is slower than usual" in slowed.result["spending"]["sizes"][1]["reason"]
    assert (tight.code, slowed.code) == (0, 0)
    assert project.lines("out0") == sorted(map(str, range(24)))
    assert loose.result["elapsed"] / 2 < loose.result["spending"]["cost"] < loose.result["elapsed"] * 1.5

"""A two-step pipeline that is easy to check, and the ways to hurt it. The soak uses these too."""

import psutil
from cluster_kit import describe, find_processes

from paceline.store.backends.local import LocalPath
from paceline.store.outputs import receipts

ROWS = 200

# Each run writes its own version into every row, so a mix of two runs shows.
PRODUCE = f"""
    version = sys.argv[3]
    def rows(index, numbers):
        for n in numbers:
            if n == {ROWS} - 1 and (HERE / "hold").exists():
                signal("half-way", DRIVER)
                while (HERE / "hold").exists():
                    time.sleep(0.05)
            yield f"{{version}} {{n:03}}"
    DRIVER = os.getpid()
    sc.parallelize(range({ROWS}), 4).mapPartitionsWithIndex(rows).saveAsTextFile(sys.argv[1])
    Path(sys.argv[2]).write_text(version)
"""
CONSUME = "sc.textFile(sys.argv[1]).map(str.upper).saveAsTextFile(sys.argv[2])"


def add_pair(project):
    project.add("produce", PRODUCE, o=["out/rows", "out/version"], args=["{o1}", "{o2}", "{version}"])
    project.add("consume", CONSUME, i=["#produce.o1"], o=["out/upper"])


def seed(project, output, text, part=""):
    """An output as an earlier run would have left it, with its receipt. With `part`, it is a folder."""
    project.write(f"{output}/{part}", text)
    target = LocalPath((project / output).resolve())
    target.side_folder.make_folder()
    receipts.expect(target, None, target.listing())


def seed_version(project, version):
    rows = "".join(f"{version} {n:03}\n" for n in range(ROWS))
    seed(project, "out/rows", rows, "part-00000")
    seed(project, "out/upper", rows.upper(), "part-00000")
    seed(project, "out/version", version)


def start_version(project, version):
    return project.start("--set", f"version={version}", parameters={"version": None})


def versions(project):
    """The version in each output. Fails if one is not whole."""
    found = []
    for output in ("out/rows", "out/upper"):
        lines = project.lines(output)
        version = lines[0].split()[0]
        assert lines == [f"{version} {n:03}" for n in range(ROWS)], f"{output} is damaged"
        found.append(version.lower())
    return found[0], (project / "out/version").read_text(), found[1]


def staging_left(project):
    return [
        path
        for path in (project / "out").rglob("*")
        if path.name in ("rows", "upper") and path.parent.name != "out"
    ]


def run_processes():
    marks = (
        "ray::ApplicationActor",
        "ray::ControllerActor",
        "paceline.actors.run.main",
        "-m paceline.actors.spark",
    )
    found = (each for mark in marks for each in find_processes(mark))
    # Spark 4 keeps this worker for as long as the session.
    return [each for each in found if "lookup_data_sources" not in describe(each)]


def _is_executor(process):
    return "DefaultWorker" in describe(process) and "-Xmx" in describe(process)


def victims(kind, among):
    tests = {
        "executor": _is_executor,
        "spark driver": lambda each: "SparkSubmit" in describe(each),
        "controller": lambda each: describe(each).startswith("ray::ControllerActor"),
        "application": lambda each: describe(each).startswith("ray::ApplicationActor.run"),
        "run driver": lambda each: "paceline.actors.run.main" in describe(each),
        "raylet": lambda each: "raylet/raylet " in describe(each),
    }
    return [each for each in among if tests[kind](each)]


def kill(process):
    try:
        process.kill()
    except psutil.NoSuchProcess:
        return False
    return True

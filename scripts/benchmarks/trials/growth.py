"""Whether cost grows with size: 30 and 300 applications in one run, and a warm session's runs 10 and 40."""

import re
import subprocess
import sys
import time

import psutil
from cluster_kit import runtime_processes
from fault_kit import victims
from trial_kit import new_project

WORK = """
    before = sum(map(int, sc.textFile(sys.argv[1]).collect())) if len(sys.argv) > 2 else 0
    sc.parallelize([before], 1).map(lambda n: n + 1).saveAsTextFile(sys.argv[-1])
"""
CHAINS = 3


def add_chains(project, count):
    for n in range(count):
        inputs = [f"#app{n - CHAINS}.o1"] if n >= CHAINS else []
        project.add(f"app{n}", WORK, path="work.py", i=inputs, o=[f"out/{n}"])


def footprint():
    """Proportional set size, since forked workers share most of their pages."""
    sizes = []
    for process in runtime_processes():
        try:
            sizes.append(process.memory_full_info().pss)
        except psutil.Error:
            continue
    return sum(sizes) / 2**20, len(sizes)


def one_run(count):
    with new_project() as project:
        add_chains(project, count)
        running, samples = project.start(), []
        while (
            not project.folder.joinpath(f"out/{count - CHAINS}").exists() and running.process.poll() is None
        ):
            samples.append(footprint())
            time.sleep(1)
        result = running.finish().expect().result["applications"]
        assert project.lines(f"out/{count - 1}") == [str(count // CHAINS)]
    each = (max(one["end"] for one in result) - min(one["start"] for one in result)) / count
    memory, processes = map(max, zip(*samples, strict=True))
    print(f"{count} applications: {each:.2f} s each; at most {memory:.0f} MiB and {processes} processes")
    return each, memory, processes


def jvm_sizes():
    """The heap in MiB after a full collection, and the threads, of the driver and then of the executor."""
    time.sleep(5)
    sizes = []
    for role in ("spark driver", "executor"):
        (jvm,) = victims(role, runtime_processes())
        for _ in range(2):  # Spark's cleaner acts on what the first collection finds
            histogram = subprocess.check_output(["jcmd", str(jvm.pid), "GC.class_histogram"], text=True)
            time.sleep(1)
        sizes += [
            int(re.search(r"^Total +\d+ +(\d+)", histogram, re.MULTILINE)[1]) / 2**20,
            jvm.num_threads(),
        ]
    return sizes


def session_files(project):
    """How many files the session's processes hold open, and how many lie in its folder."""
    folder = (project / ".paceline/warm-session").resolve().parent
    return sum(each.num_fds() for each in runtime_processes()), sum(1 for _ in folder.rglob("*"))


def warm_runs():
    sizes = []
    with new_project() as project:
        add_chains(project, CHAINS)
        project.call("up", project.save()).expect()
        for number in range(1, 41):
            project.run("--force").expect()
            if number in (10, 40):
                sizes.append([*jvm_sizes(), *footprint(), *session_files(project)])
                print(
                    "run {}: driver {:.0f} MiB, {} threads; executor {:.0f} MiB, {} threads; "
                    "{:.0f} MiB in {} processes; {} open files, {} on disk".format(number, *sizes[-1])
                )
    return sizes


def growth(before, after):
    print(
        "  growth:", ", ".join(f"{late / early - 1:+.0%}" for early, late in zip(before, after, strict=True))
    )


if __name__ == "__main__":
    parts = sys.argv[1:] or ["applications", "runs"]
    if "applications" in parts:
        growth(one_run(30), one_run(300))
    if "runs" in parts:
        growth(*warm_runs())

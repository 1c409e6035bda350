"""Runs the cases that a folder has no outcome for yet, so that a long comparison can be done in pieces."""

import json
import math
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from cluster_kit import Project
from py4j.protocol import Py4JError

from differential import submitting
from differential.cases import CONF, QUICK_JVM, TIMEOUT, Record

SUBMIT, PACELINE = "spark-submit", "paceline"
_SPARK = {
    "cores": 2,
    "executors": 1,
    "memory": "1g",
    "conf": {**CONF, "spark.executor.extraJavaOptions": QUICK_JVM},
}


def missing(folder, side, cases):
    return [record for case in cases if not (record := Record(folder / side, case)).done]


def submit_missing(folder, cases, seconds=math.inf, separately=False):
    """Two at a time. None is started after `seconds`."""
    last_start = time.monotonic() + seconds
    waiting = iter(sorted(missing(folder, SUBMIT, cases), key=lambda record: not record.case.own_jvm))

    def work():
        with ExitStack() as jvm:
            beside_shared_jvm = None
            while time.monotonic() < last_start and (record := next(waiting, None)):
                if separately or record.case.own_jvm:
                    submitting.spark_submit(record)
                else:
                    beside_shared_jvm = beside_shared_jvm or jvm.enter_context(submitting.shared_jvm())
                    try:
                        beside_shared_jvm(record)
                    except Py4JError:  # the JVM died, perhaps of what earlier scripts left in it
                        jvm.close()
                        beside_shared_jvm = None
                        submitting.spark_submit(record)

    with ThreadPoolExecutor() as pool:
        for worker in [pool.submit(work), pool.submit(work)]:
            worker.result()


def run_as_pipeline(records, project, seconds=math.inf):
    for record in records:
        case = record.case
        record.begin()
        project.add(
            case.name,
            path=str(case.script),
            args=[*case.args, *(f"{{o{number}}}" for number, _ in enumerate(case.outputs, 1))],
            o=[str(record.work / name) for name in case.outputs],
            cwd=str(record.work),
            timeout=TIMEOUT,
            lock=["catalog"] * case.uses_catalog + ["DStreams"] * ("streaming" in case.name),
        )
    running = project.start()
    with suppress(subprocess.TimeoutExpired):
        running.process.communicate(timeout=min(seconds, TIMEOUT * (1 + len(records))))
    running.process.send_signal(signal.SIGINT)
    outcome = running.finish()
    assert outcome.code in (0, 1, 130), outcome.stderr
    for record in records:
        application = outcome[record.case.name]
        if application["status"] in ("succeeded", "failed"):
            (record.folder / "application.json").write_text(json.dumps(application))
            seconds = application["end"] - application["start"]
            record.save(application["status"] == "succeeded", outcome.log(record.case.name), seconds)


def run_missing(folder, cases, seconds=math.inf):
    """As few pipelines as will do. What has not ended after `seconds` is left for another time."""
    end = time.monotonic() + seconds
    records = missing(folder, PACELINE, cases)
    if sharing := [each for each in records if not each.case.own_session]:
        home = Path(tempfile.mkdtemp(prefix="pipeline-", dir=folder))
        run_as_pipeline(sharing, Project(home, _SPARK), seconds)
    for record in records:
        if record.case.own_session and time.monotonic() < end:
            # The warehouse is beside the pipeline file, and spark-submit has it in the working folder.
            run_as_pipeline([record], Project(record.work, _SPARK), end - time.monotonic())

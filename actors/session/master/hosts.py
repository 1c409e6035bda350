"""Checks the hosts of a master's executors: the local paths that they see, their Python and their Spark.

The executors' half is SharedPaths.java, which also stops a write that these checks did not foresee.
"""

import glob
import json
import os
import platform
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import islice
from pathlib import Path

from paceline.actors.cluster.doctor.health import ExecutorHost
from paceline.actors.session.spec import Needs, SessionFailed, Tell
from paceline.actors.spark.host import DriverError, Host, SessionGone
from paceline.dsl.locations import glob_patterns
from paceline.failures import cause_of

# Of each input. An executor compares any other file with the driver's when it opens it.
_MOST_FILES = 200


def describe_needs(needs: Needs) -> str:
    """As SharedPaths.java reads them."""
    folders = [
        {"folder": str(nearest), "name": f"{folder}, {use},"}
        for folder, use in needs.folders.items()
        for nearest in [next(each for each in (Path(folder), *Path(folder).parents) if each.is_dir())]
    ]
    inputs = [list(islice(_files(path), _MOST_FILES)) for path in needs.inputs]
    return json.dumps({"folders": folders, "inputs": inputs})


def _files(pattern: str) -> Iterator[str]:
    """Those that Spark would read."""
    is_literal = os.path.exists(pattern)
    for match in (
        [pattern] if is_literal else (m for each in glob_patterns(pattern) for m in glob.iglob(each))
    ):
        if os.path.isfile(match):
            yield match
        for parent, folders, files in os.walk(match):
            folders[:] = [name for name in folders if not name.startswith((".", "_"))]
            yield from (os.path.join(parent, name) for name in files if not name.startswith((".", "_")))


def examine_hosts(session: Host, needs: Needs) -> list[ExecutorHost]:
    """Raises `SessionFailed` if no task can run. A session that is too busy to answer gives none."""
    try:
        answers = session.examine_hosts(describe_needs(needs))
    except (DriverError, SessionGone) as error:
        cause = cause_of(f": {error}")  # as py4j would print it
        raise SessionFailed(
            f"The cluster's executors could not run a task: {cause}. "
            f"Check that the cluster has Spark {version('pyspark')}, as PySpark here does."
        ) from None
    return list({each["host"]: ExecutorHost(**each) for each in map(json.loads, answers)}.values())


def python_faults(hosts: Sequence[ExecutorHost]) -> Iterator[str]:
    ours = platform.python_version().rpartition(".")[0]
    for each in hosts:
        if each.python is None or each.python.rpartition(".")[0] != ours:
            found = f"Python {each.python} ({each.python_path})" if each.python else "no Python that runs"
            yield (
                f"The executors on {each.host} have {found}, and Python functions need {ours} there. "
                "Install it, name it as spark.pyspark.python, or pack an environment into `archives`."
            )


def spark_warnings(hosts: Sequence[ExecutorHost]) -> Iterator[str]:
    ours = version("pyspark")
    for theirs in {each.spark for each in hosts} - {ours}:
        yield f"The executors have Spark {theirs}, and PySpark here is {ours}. Install pyspark=={theirs}."


def require_fit_hosts(session: Host, needs: Needs, tell: Tell) -> None:
    """A Python that does not suit is no refusal, since a job of DataFrames alone never starts it."""
    hosts = examine_hosts(session, needs)
    if faults := [fault for each in hosts for fault in each.faults]:
        raise SessionFailed("\n".join(faults))
    for warning in (*islice(python_faults(hosts), 1), *spark_warnings(hosts)):
        tell("hosts", warning)

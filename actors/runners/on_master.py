"""What an isolated application needs besides, when its executors are on a master's hosts.

IsolatedWatch.java reads the orders in its driver. It keeps the file `queued` while the driver waits for
executors, and adds to the attempt's findings why it ended the driver.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from paceline.actors.runners.process.findings import Findings
from paceline.actors.session.master import queue
from paceline.actors.session.master.hosts import describe_needs
from paceline.actors.session.spec import SessionSpec
from paceline.actors.spark.executor.python import NAMED_PYTHON, python_settings


def queued_mark(scratch: str | Path) -> Path:
    return Path(scratch, "queued")


def settings_on_master(
    order: SessionSpec, conf: Mapping[str, str], scratch: str, python: str | None
) -> dict[str, str]:
    """`python` is the script's own, and None for a JAR."""
    limit = order.queue_limit()
    orders = {
        "needs": describe_needs(order.needs),
        "limit": limit,
        "usual": min(queue.USUAL_WAIT, limit / 2),
        "given_up": queue.given_up(order, limit),
        "queued": str(queued_mark(scratch)),
        "findings": Findings(scratch).path,
    }
    file = Path(scratch, "watch.json")
    file.write_text(json.dumps(orders))
    settings = {"spark.paceline.watch": str(file)}
    if python:
        settings |= python_settings(Path(scratch), conf, python)
        settings |= {"spark.pyspark.python": settings[NAMED_PYTHON], "spark.pyspark.driver.python": python}
    return settings

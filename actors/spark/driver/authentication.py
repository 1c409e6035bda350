"""The secrets that keep other users out of a session's RPC ports and its UI. None goes on a command line."""

import os
import secrets
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from paceline.actors.spark.driver.master import SECRET_FILE

_DELIVERY_LIMIT = 30.0


class Authentication:
    """The driver has the RPC secret as a setting. Other JVMs read it from a private file on each node."""

    def __init__(self) -> None:
        self._secret = secrets.token_hex(32)
        self.private_settings = {
            "spark.authenticate.secret": self._secret,
            "spark.paceline.UiFilter.param.token": secrets.token_hex(16),
        }
        node: Any = ray._private.worker._global_node
        self._file = Path(node.get_session_dir_path(), f"spark-credentials-{secrets.token_hex(8)}")
        _write(self._file, self._secret)
        self._reached = {ray.get_runtime_context().get_node_id()}
        if deliveries := self.reach_new_nodes():
            ray.wait(deliveries, num_returns=len(deliveries), timeout=_DELIVERY_LIMIT)

    def public_settings(self, ui_filters: str | None) -> dict[str, str]:
        return {
            "spark.authenticate": "true",
            SECRET_FILE: str(self._file),
            "spark.ui.filters": ",".join(filter(None, ("paceline.UiFilter", ui_filters))),
        }

    def reach_new_nodes(self) -> list[Any]:
        """Does not wait."""
        alive = {node["NodeID"] for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]
        new, self._reached = alive - self._reached, alive | self._reached
        return [
            ray.remote(_write)
            .options(num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False))
            .remote(self._file, self._secret)
            for node in new
        ]


def _write(file: Path, secret: str) -> None:
    """As Hadoop stores credentials, which is where Spark looks first: no tokens, and one named key."""
    fields = b"".join(bytes([len(text)]) + text.encode() for text in ("sparkCookie", secret))
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:  # two nodes of one host
        return
    with open(descriptor, "wb") as opened:
        opened.write(b"HDTS\0\0\1" + fields)

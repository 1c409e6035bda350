"""The workers that cluster.yaml lists and the cluster lacks. As a program, waits on the head for them."""

import contextlib
import json
import re
import socket
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml
from ray.autoscaler._private.local.config import get_state_path

from paceline.actors.cluster import connect
from paceline.actors.cluster.doctor.remote import peers

LAUNCHER_CONFIG = "~/ray_bootstrap_config.yaml"
LAUNCHER_LOGS = "/tmp/ray/session_latest/logs"

_WAIT_LIMIT = 900.0
_SSH_LIMIT = 60.0
_POLL = 1.0


def absent_workers(addresses: Collection[str]) -> list[str]:
    """`addresses` are the live nodes'. Only the head of a cluster from `ray up` has the list."""
    provider = _launcher_config().get("provider", {})
    if "head_ip" not in provider or _address_of(provider["head_ip"]) not in addresses:
        return []
    return [name for name in provider["worker_ips"] if _address_of(name) not in addresses]


def absence(worker: str) -> str:
    return (
        f"The worker {worker} is in cluster.yaml but not in the cluster. Check that it is on and that the "
        f"head can log in to it, read {LAUNCHER_LOGS}/monitor.out on the head, then run `ray up` again."
    )


def _address_of(name: str) -> str:
    with contextlib.suppress(OSError):
        return socket.gethostbyname(name)
    return name


def _log(name: str) -> str:
    file = Path(LAUNCHER_LOGS, name)
    return file.read_text(errors="replace") if file.exists() else ""


def _is_hopeless(worker: str, waited: float) -> bool:
    """Whether its set-up has failed, or SSH has not let the head in."""
    if re.search(rf"id {re.escape(worker)} .*launch failed", _log("monitor.log")):
        return True
    return waited > (_WAIT_LIMIT if _is_let_in(worker) else _SSH_LIMIT)


def _is_let_in(worker: str) -> bool:
    with contextlib.suppress(OSError, ValueError, KeyError):  # the launcher may be rewriting the file
        state = json.loads(Path(get_state_path(_launcher_config()["cluster_name"])).read_text())
        return str(state[worker]["tags"]["ray-node-status"]) != "waiting-for-ssh"
    return True


def _launcher_config() -> dict[str, Any]:
    file = Path(LAUNCHER_CONFIG).expanduser()
    return yaml.safe_load(file.read_text()) if file.exists() else {}


def main() -> None:
    """Never fails: a cluster that lacks a worker is still of use."""
    connect.join("auto")
    print("Waiting for the workers; the first time, each installs Paceline.", flush=True)
    began = time.monotonic()
    while absent := absent_workers({peer.address for peer in peers()}):
        if all(_is_hopeless(worker, time.monotonic() - began) for worker in absent):
            break
        time.sleep(_POLL)
    print(f"In the cluster: {', '.join(map(str, peers()))}.")
    refusals = re.findall(r"Paceline cannot be set up on .*", _log("monitor.out") + _log("monitor.err"))
    for line in [*map(absence, absent), *(dict.fromkeys(refusals) if absent else ())]:
        print(f"WARNING: {line}")


if __name__ == "__main__":
    main()

"""The forms that a `spark` block's `master` may take."""

import re

_PORT = r"[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]"
_HOST = rf"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(?:{_PORT})"
_LOCAL = re.compile(r"local(?:\[(\*|[1-9]\d{0,4})(?: *, *[1-9]\d*)?\])?")
_CLUSTER = re.compile(rf"yarn|spark://{_HOST}(?:,{_HOST})*|k8s://\S+")
_MISTAKES = {
    r"yarn-(client|cluster)": 'write "yarn": Paceline always runs in client mode',
    r"spark://.*": "a standalone master is spark://HOST:PORT, or spark://HOST:PORT,HOST:PORT for several",
    r"local.*": "write local[N] for N threads, or local[*] for one on each core",
    r"ray://.*": "leave it out to run Spark on Ray, and name the Ray cluster with --address",
    r"sc://.*": "Spark Connect has no SparkContext for scripts to share; name the cluster's own master",
}


def master_fault(master: str) -> str | None:
    """The text is not repeated, since a mistaken URL may hold a password."""
    if _LOCAL.fullmatch(master) or _CLUSTER.fullmatch(master):
        return None
    for pattern, cure in _MISTAKES.items():
        if re.fullmatch(pattern, master, re.IGNORECASE):
            return f"is not a master that Paceline can use; {cure}"
    return "must be spark://HOST:PORT, yarn, local[N] or k8s://ADDRESS"


def local_threads(master: str) -> int | None:
    """Of a local master. None for one on each core."""
    match = _LOCAL.fullmatch(master)
    assert match
    return None if match[1] == "*" else int(match[1] or 1)

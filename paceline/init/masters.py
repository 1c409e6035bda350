"""A job's `--master`, and the settings that mean something only on a cluster."""

import re
from collections import Counter

from paceline.dsl.check.masters import master_fault
from paceline.init.draft import Draft, Session
from paceline.init.shell.state import Step
from paceline.init.shell.values import Text, sketch

_CLUSTER_SETTING = re.compile(
    r"spark\.(cores\.max|(yarn|kubernetes|dynamicAllocation)\..*|shuffle\.service\..*"
    r"|driver\.(host|port|bindAddress|blockManager\.port)|blockManager\.port)"
)
_NEVER_CARRIED = re.compile(r"spark\.(mesos\..*|driver\.(cores|supervise)|ui\.port)")


def is_cluster(master: Text | None) -> bool:
    """One that a parameter chooses may be."""
    return master is not None and not sketch(master).startswith("local")


def take_master(conf: dict[str, Text], step: Step, draft: Draft) -> Text | None:
    """Takes it out of `conf`, and with it the settings that have no use there."""
    master = conf.pop("spark.master", None) or None
    mode = sketch(conf.pop("spark.submit.deployMode", ()))
    if master and sketch(master) in ("yarn-client", "yarn-cluster"):
        master, mode = ("yarn",), sketch(master).removeprefix("yarn-")
    if master and all(isinstance(part, str) for part in master) and (fault := master_fault(sketch(master))):
        draft.todo(step, f"--master is left out, since it {fault}")
        master = None
    if mode == "cluster":
        draft.note(
            step, "the job's driver ran in the cluster, and now runs on the machine that runs Paceline"
        )
    if master and sketch(master) == "yarn":
        draft.note(
            step, "under YARN a path with no scheme was on HDFS; in a port it is local, so write hdfs:///"
        )
    for key in list(conf):
        if _NEVER_CARRIED.fullmatch(key):
            draft.note(step, f"{key} is left out, since it does not apply to Paceline's sessions")
        elif _CLUSTER_SETTING.fullmatch(key) and not is_cluster(master):
            draft.note(step, f"{key} is left out, since the job names no cluster as its master")
        else:
            continue
        del conf[key]
    return master


def share_master(draft: Draft, sessions: list[Session]) -> None:
    """The shared session is on the cluster that most jobs name. Afterwards only the others have a master."""
    named = Counter(each.master for each in sessions if is_cluster(each.master))
    shared = draft.session.master = named.most_common(1)[0][0] if named else None
    for entry in draft.entries:
        if (own := entry.session) is None:
            continue
        if own.master is None and shared:
            draft.note(entry.step, "the job names no master, and now has that of the others")
        elif own.master and not shared:
            draft.note(
                entry.step, "the local master is left out, since Spark runs on this machine by default"
            )
        if own.master == shared or not shared:
            own.master = None

"""Proves that the nodes of each named cluster see the local paths that its applications use."""

from collections.abc import Callable, Sequence

from paceline.actors.cluster.doctor.paths import examine
from paceline.actors.cluster.doctor.remote import peers
from paceline.actors.cluster.doctor.required_paths import needs_of
from paceline.actors.multicluster.nodes import Agent
from paceline.actors.session.spec import Needs, master_of
from paceline.dsl.clusters.folders import RemoteFolders
from paceline.dsl.pipeline import Pipeline


def examine_cluster(
    view: Pipeline,
    name: str,
    selected: frozenset[str],
    state: str,
    driver: Agent | None,
    also: Sequence[str] = (),
) -> tuple[list[str], bool]:
    """As `examine`. `view` is the pipeline as the cluster sees it.

    What lies in the cluster's own folders is examined from its `driver`'s node, and the rest from this one.
    """
    label, is_remote = view.settings.clusters[name].label, RemoteFolders(view.settings).holds
    own = [each for each in view.applications if each.id in selected and each.runs_on(name)]
    on_ray = frozenset(each.id for each in own if not master_of(view, each))
    needs = needs_of(view, selected, state, among=on_ray)
    if driver is None:
        return _examine_from_here(label, needs, also)
    faults = driver.call(_examine_from_here, label, _only(needs, is_remote), ())[0]
    # Every script runs on the driver's node, commands and those of an outside master too.
    by_scripts = needs_of(view, selected, state, among=frozenset(each.id for each in own), commands_too=True)
    unseen = examine([driver.peer], _only(by_scripts, lambda path: not is_remote(path)))[0]
    unseen = unseen or _examine_from_here(label, _only(needs, lambda path: not is_remote(path)), ())[0]
    return faults + unseen, False


def _examine_from_here(label: str | None, needs: Needs, also: Sequence[str]) -> tuple[list[str], bool]:
    others = [
        each for each in peers() if each.cpus > 0 and not each.is_here and label in (None, *each.labels)
    ]
    return examine(others, needs, also) if others else ([], True)


def _only(needs: Needs, is_wanted: Callable[[str], bool]) -> Needs:
    folders = {path: use for path, use in needs.folders.items() if is_wanted(path)}
    return Needs(folders, list(filter(is_wanted, needs.inputs)))

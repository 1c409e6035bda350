"""The `clusters` block, and each application's choice among them."""

import re
from collections.abc import Mapping

from paceline.dsl.build.parameters import Scope
from paceline.dsl.build.settings import spark_settings
from paceline.dsl.locations import absolute, is_glob, local_path
from paceline.dsl.pipeline import SparkCluster
from paceline.dsl.schema.findings import Findings, Position
from paceline.dsl.schema.sections import Section

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
# As Ray has them. It would read a value that starts with ! or in( as a condition.
_WORD = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_LABEL = re.compile(rf"(?:[A-Za-z0-9.-]+/)?{_WORD}={_WORD}")


def read_clusters(
    blocks: Mapping[str, Section], spark: Section, scope: Scope, findings: Findings
) -> dict[str, SparkCluster]:
    """Each cluster's `spark` block lies over `spark`, the top-level one."""
    clusters = {}
    for name, keys in blocks.items():
        if not _NAME.fullmatch(name):
            findings.add(keys.place, "a cluster's name has up to 40 letters, digits, - and _")
        own = keys.get("spark")
        places = (_storage(each.value, each.place, scope, findings) for each in keys.items("storage"))
        clusters[name] = SparkCluster(
            spark=spark_settings(own.over(spark) if own else spark, scope, findings),
            slots=keys.get("slots"),
            storage=tuple(dict.fromkeys(filter(None, places))),
            label=_label(keys, scope, findings),
        )
    return clusters


def chosen_clusters(keys: Section, known: Mapping[str, Section], findings: Findings) -> tuple[str, ...]:
    """Those that an application's `cluster` names, or else the first."""
    for each in keys.items("cluster"):
        if not known:
            findings.add(each.place, 'names a cluster, but there is no top-level "clusters"')
        elif each.value not in known:
            hint = findings.suggest(each.value, known) or f"; there are {', '.join(known)}"
            findings.add(each.place, f'"{each.value}" is not under "clusters"{hint}')
    if keys.get("cluster") == []:
        findings.add(keys.place_of("cluster"), "must name at least one cluster")
    named = tuple(dict.fromkeys(name for name in keys.get("cluster", ()) if name in known))
    return named or tuple(known)[:1] or ("",)


def _label(keys: Section, scope: Scope, findings: Findings) -> str | None:
    place = keys.place_of("label")
    label: str | None = keys.get("label") and scope.fill(keys.get("label"), place, findings)
    if label is not None and not _LABEL.fullmatch(label):
        findings.add(place, 'must be one label of Ray\'s nodes, as KEY=VALUE: "site=west"')
    return label


def _storage(written: str, place: Position, scope: Scope, findings: Findings) -> str | None:
    text = scope.fill(written, place, findings)
    if text is None:
        return None
    path = local_path(text)
    if not text.strip() or is_glob(text) or text.startswith(("table:", "mem:", "#")):
        findings.add(place, "must be a folder, or the URI of one")
        return None
    if path is None:
        return text.removesuffix("/")
    if (folder := absolute(path, place.folder)) == "/":
        findings.add(place, "would take in every path; name the folder that the cluster's hosts share")
        return None
    return folder

"""An application's keys and ports to an `Application`, with every default resolved."""

import os
from collections import Counter
from collections.abc import Callable

from paceline.dsl.findings import Findings, Place, counted, unsupported
from paceline.dsl.graph import AddedFile, Application, DirectInput
from paceline.dsl.locations import absolute, local_path, report_missing
from paceline.dsl.parameters import Scope
from paceline.dsl.ports import Ports
from paceline.dsl.quality import with_quality
from paceline.dsl.sections import Section
from paceline.dsl.settings import anchor_program
from paceline.dsl.spark_keys import scope_of
from paceline.dsl.template_use import check_templates

_LATER_KINDS = {".jar": "a JAR", ".sql": "a SQL file"}


def build_application(
    own: Section, defaults: Section, ports: Ports, scope: Scope, findings: Findings
) -> Application:
    """After a fault the result is incomplete, and serves only to find more faults."""
    keys = _inherit(own, defaults)
    _check_counts(keys, ports, findings)
    _check_conf(keys, findings)
    inputs = tuple(port.value for port in ports.inputs if port.value is not None)
    outputs = tuple(port.value for port in ports.outputs if port.value is not None)
    reads_table = any(isinstance(port, DirectInput) and port.kind == "table" for port in inputs)
    all_staged = bool(outputs) and all(output.write == "staged" for output in outputs)
    application = Application(
        id=keys.get("id"),
        path=_script(keys, findings),
        cwd=_existing(keys.get("cwd", "."), keys.place_of("cwd"), "folder", os.path.isdir, findings),
        inputs=inputs,
        outputs=outputs,
        after=tuple(dict.fromkeys(each.value for each in ports.after)),
        args=tuple(keys.get("args", _default_args(keys, ports))),
        env={name: each.value for name, each in keys.named("env").items()},
        conf={key: each.value for key, each in keys.named("conf").items()},
        py_files=tuple(
            _existing(each.value, each.place, "file or folder", os.path.exists, findings)
            for each in keys.items("py-files")
        ),
        files=_added_files(keys, findings),
        optional=keys.get("optional", False),
        interruptible=keys.get("interruptible", all_staged),
        locks=tuple(dict.fromkeys(keys.get("lock", ()))),
        retries=keys.get("retries", 0),
        timeout=keys.get("timeout"),
        before_attempt=anchor_program(keys.get("before-attempt", ()), keys.place_of("before-attempt")),
        reuse=keys.get("reuse", bool(outputs) and not reads_table),
    )
    application = with_quality(application, keys, own, findings)
    check_templates(application, keys, ports, scope, findings)
    return application


def _inherit(own: Section, defaults: Section) -> Section:
    # The two ways to give times exclude each other, so an application's own way replaces the other.
    if own.get("samples"):
        defaults = defaults.without("average", "worst")
    if own.get("average") or own.get("worst"):
        defaults = defaults.without("samples")
    return own.over(defaults)


def _default_args(keys: Section, ports: Ports) -> list[str]:
    inputs = [f"{{i{n}}}" for n in range(1, len(ports.inputs) + 1)]
    outputs = [f"{{o{n}}}" for n in range(1, len(ports.outputs) + 1)]
    return [*inputs, *outputs, *(["{quality}"] if keys.get("levels") else [])]


def _check_counts(keys: Section, ports: Ports, findings: Findings) -> None:
    for side, noun, count in (("i", "input", len(ports.inputs)), ("o", "output", len(ports.outputs))):
        declared = keys.get(f"n{side}", count)
        if declared != count and side not in ports.damaged:
            message = f'is {declared}, but the configuration gives "{keys.get("id")}" {counted(count, noun)}'
            findings.add(keys.place_of(f"n{side}"), message)


def _check_conf(keys: Section, findings: Findings) -> None:
    for key, each in keys.named("conf").items():
        if scope_of(key) != "application":
            message = "only a new Spark context can take this setting; it belongs in the top-level spark.conf"
            findings.add(each.place, message)


def _script(keys: Section, findings: Findings) -> str:
    path, place = keys.get("path"), keys.place_of("path")
    if path is None:
        if not keys.damaged & {"path", "command"}:
            findings.add(place, '"path" is required: the PySpark script to run')
        return ""
    if kind := _LATER_KINDS.get(os.path.splitext(path)[1].lower()):
        findings.add(place, f"{unsupported(kind)}; give a PySpark script")
        return ""
    return _existing(path, place, "script", os.path.isfile, findings)


def _added_files(keys: Section, findings: Findings) -> tuple[AddedFile, ...]:
    files = tuple(
        AddedFile(_existing(each.value.path, each.place, "file", os.path.isfile, findings), each.value.render)
        for each in keys.items("files")
    )
    for name, count in Counter(os.path.basename(each.path) for each in files if each.path).items():
        if count > 1:
            findings.add(
                keys.place_of("files"), f'{count} files are named "{name}"; Spark finds them by name'
            )
    return files


def _existing(
    written: str, place: Place, noun: str, exists: Callable[[str], bool], findings: Findings
) -> str:
    """The absolute path; empty after a fault."""
    local = local_path(written)
    if local is None:
        findings.add(place, f"must be a local {noun}, not a URI")
        return ""
    path = absolute(local, place.folder)
    if not exists(path):
        report_missing(noun, path, place, findings)
        return ""
    return path

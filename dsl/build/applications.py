"""An application's keys and ports to an `Application`, with every default resolved."""

import os
from collections import Counter
from collections.abc import Callable, Mapping

from paceline.dsl.build.fan_out import Instance
from paceline.dsl.build.kinds import applicable, with_program
from paceline.dsl.build.ports import Ports
from paceline.dsl.build.quality import with_quality
from paceline.dsl.build.sampling import samples_by_level, with_sampling
from paceline.dsl.build.settings import anchor_program, deadline_in
from paceline.dsl.build.stale_ok import with_stale_ok
from paceline.dsl.check.template_use import check_templates
from paceline.dsl.clusters.block import chosen_clusters
from paceline.dsl.copying import replace
from paceline.dsl.inspect.imports import AppUse
from paceline.dsl.locations import existing
from paceline.dsl.pipeline import AddedFile, Application, DirectInput, Edge
from paceline.dsl.schema.findings import Findings
from paceline.dsl.schema.sections import Section
from paceline.dsl.shared_outputs import is_own_target
from paceline.wording import counted


def build_application(
    instance: Instance,
    own: Section,
    defaults: Section,
    clusters: Mapping[str, Section],
    ports: Ports,
    app_use: Callable[[str, str, tuple[str, ...]], AppUse],
    findings: Findings,
) -> Application:
    """After a fault the result is incomplete, and serves only to find more faults."""
    keys = applicable(own.inheriting(defaults), own, findings)
    _check_counts(keys, ports, findings)
    inputs = tuple(port.value for port in ports.inputs if port.value is not None)
    outputs = tuple(port.value for port in ports.outputs if port.value is not None)
    tables = (port for port in inputs if isinstance(port, DirectInput) and port.kind == "table")
    reads_table = any(not is_own_target(port, outputs) for port in tables)
    all_staged = bool(outputs) and all(output.write == "staged" for output in outputs)
    after, always = tuple(dict.fromkeys(each.value for each in ports.after)), keys.get("always", False)
    _check_always(keys, own, ports, findings)
    _check_skip_codes(keys, ports, findings)
    _check_repeatable(own, ports, findings)
    application = Application(
        id=instance.id,
        path="",
        cwd=existing(keys.get("cwd", "."), keys.place_of("cwd"), "folder", os.path.isdir, findings),
        inputs=inputs,
        outputs=outputs,
        after=() if always else after,
        waits_for=after if always else (),
        always=always,
        skip_codes=tuple(keys.get("skip-on-exit-code", ())),
        retry_delay=keys.get("retry-delay"),
        args=tuple(keys.get("args", _default_args(keys, ports))),
        env={name: each.value for name, each in keys.named("env").items()},
        conf={key: each.value for key, each in keys.named("conf").items()},
        py_files=tuple(
            existing(each.value, each.place, "file or folder", os.path.exists, findings)
            for each in keys.items("py-files")
        ),
        files=_added_files(keys, findings),
        deadline=deadline_in(keys, instance.scope, findings),
        optional=keys.get("optional", False),
        interruptible=keys.get("interruptible", all_staged and keys.get("repeatable", True)),
        repeatable=keys.get("repeatable"),
        locks=tuple(dict.fromkeys(keys.get("lock", ()))),
        retries=keys.get("retries", 0),
        timeout=keys.get("timeout"),
        before_attempt=anchor_program(keys.get("before-attempt", ()), keys.place_of("before-attempt")),
        reuse=not always and keys.get("reuse", bool(outputs) and not reads_table),
        cpus=keys.get("cpus", 0.0),
        gpus=keys.get("gpus", 0.0),
        clusters=chosen_clusters(keys, clusters, findings),
        copy_of=instance.copy_of,
        item=instance.item,
        defined_in=os.path.join(own.place.folder, os.path.basename(own.place.file)) if own.place.file else "",
        input_widths=ports.input_widths if len(ports.input_widths) < len(ports.inputs) else (),
    )
    application = with_program(application, keys, instance.scope, findings)
    if application.kind == "python" and application.path:
        use = app_use(application.path, application.cwd, tuple(filter(None, application.py_files)))
        application = replace(application, uses_app=use.imports_it, elastic=use.calls_rounds)
    application = with_quality(application, keys, own, findings)
    if "levels" not in keys.damaged:
        application = with_sampling(application, ports, instance.scope, findings)
    application = with_stale_ok(application, keys, own, findings)
    passed = check_templates(application, keys, ports, instance.scope, findings)
    return replace(application, untold_inputs=_untold_inputs(application, passed))


def _untold_inputs(application: Application, passed: set[str]) -> tuple[int, ...]:
    by_port = enumerate(application.by_input_port(range(len(application.inputs))), 1)
    return tuple(
        position for port, positions in by_port if f"i{port}" not in passed for position in positions
    )


def _default_args(keys: Section, ports: Ports) -> list[str]:
    inputs = [f"{{i{n}}}" for n in range(1, len(ports.input_widths) + 1)]
    outputs = [f"{{o{n}}}" for n in range(1, len(ports.outputs) + 1)]
    is_told_level = keys.get("levels") and not samples_by_level(ports)
    return [*inputs, *outputs, *(["{quality}"] if is_told_level else [])]


def _check_counts(keys: Section, ports: Ports, findings: Findings) -> None:
    sides = (("i", "input", len(ports.input_widths)), ("o", "output", len(ports.outputs)))
    for side, noun, count in sides:
        declared = keys.get(f"n{side}", count)
        if declared != count and side not in ports.damaged:
            message = f'is {declared}, but the configuration gives "{keys.get("id")}" {counted(count, noun)}'
            findings.add(keys.place_of(f"n{side}"), message)


def _check_always(keys: Section, own: Section, ports: Ports, findings: Findings) -> None:
    if not keys.get("always"):
        return
    if own.get("reuse"):
        findings.add(own.place_of("reuse"), 'an application with "always" runs every time, and is not reused')
    for port in ports.inputs:
        if isinstance(port.value, Edge):
            findings.add(
                port.place,
                f'with "always" it runs even if "{port.value.producer}" has written nothing; name that under '
                '"after", and give the path itself here if old data will do',
            )


def _check_repeatable(own: Section, ports: Ports, findings: Findings) -> None:
    for port in ports.outputs if own.get("repeatable") else ():
        if port.value and port.value.write != "staged":
            findings.add(
                port.place,
                "this output is not staged, so an improvement that is abandoned could not take it back; "
                'remove "repeatable"',
            )


def _check_skip_codes(keys: Section, ports: Ports, findings: Findings) -> None:
    for port in ports.outputs if keys.get("skip-on-exit-code") else ():
        output = port.value
        is_cleared = output and output.write == "in-place" and output.kind == "path" and output.check
        if is_cleared:
            findings.add(
                port.place,
                'an "in-place" output is cleared before the script runs, so "skip-on-exit-code" would '
                "lose it; "
                "stage it, or have an earlier application decide",
            )


def _added_files(keys: Section, findings: Findings) -> tuple[AddedFile, ...]:
    files = tuple(
        AddedFile(existing(each.value.path, each.place, "file", os.path.isfile, findings), each.value.render)
        for each in keys.items("files")
    )
    for name, count in Counter(os.path.basename(each.path) for each in files if each.path).items():
        if count > 1:
            findings.add(
                keys.place_of("files"), f'{count} files are named "{name}"; Spark finds them by name'
            )
    return files

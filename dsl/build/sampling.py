"""The `sample` of an input: its share at each level, and the ports that cannot have one."""

from collections.abc import Iterator, Mapping

from paceline.dsl import templates
from paceline.dsl.build.parameters import Scope
from paceline.dsl.build.ports import Ports
from paceline.dsl.copying import replace
from paceline.dsl.pipeline import Application, DirectInput, Edge, Output, Sampling
from paceline.dsl.schema.findings import Findings, Position
from paceline.dsl.shared_outputs import is_own_target

_A_SHARE = "a share above 0 and at most 1, such as 0.1 or 10%"


def samples_by_level(ports: Ports) -> bool:
    """Whether the levels are put to use by a `sample`, so that the script need not be told of them."""
    names = (name for each in ports.sampled.values() for name in templates.references(each.value.share, {}))
    return any(name.partition(".")[0] == "quality" for name in names)


def with_sampling(application: Application, ports: Ports, scope: Scope, findings: Findings) -> Application:
    sampling = []
    for port, written in ports.sampled.items():
        share, seed, kind = written.value
        if shares := _shares(share, application, written.place, scope, findings):
            first = sum(ports.input_widths[: port - 1])
            positions = range(first, first + ports.input_widths[port - 1])
            sampling += [Sampling(position, port, shares, seed, kind) for position in positions]
    return replace(application, sampling=tuple(sampling))


def _shares(
    text: str, application: Application, place: Position, scope: Scope, findings: Findings
) -> tuple[float, ...] | None:
    if scope.is_unsettled(text):
        return None
    shares = []
    for number, level in enumerate(application.levels or (None,), 1):
        values = {**scope.values, **templates.attempt_values((), (), level)}
        for name in (each for each in templates.references(text, values) if each not in values):
            findings.add(place, f'{{{name}}} has no value in "sample"{_hint(name, values, findings)}')
            return None
        filled = templates.expand_or_report(text, values, place, findings)
        if filled is None:
            return None
        if (share := _as_share(filled)) is None:
            where = f", and at level {number} it is not" if "{quality" in text else ""
            findings.add(place, f'"sample" must be {_A_SHARE}{where}')
            return None
        shares.append(share)
    if shares != sorted(shares):
        findings.add(place, '"sample" falls from one level to the next; list the smallest share first')
    return tuple(shares)


def _hint(name: str, values: Mapping[str, str], findings: Findings) -> str:
    if name.partition(".")[0] != "quality":
        return findings.suggest(name, values)
    offered = ", ".join(f"{{{each}}}" for each in values if each.partition(".")[0] == "quality")
    return f"; the levels fill {offered}" if offered else '; give the application "levels": [0.1, 0.3, 1]'


def _as_share(text: str) -> float | None:
    text = text.strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None
    return share if 0 < share <= 1 else None


def check_sampling(
    applications: Mapping[str, Application], ports: Mapping[str, Ports], findings: Findings
) -> None:
    for application in applications.values():
        own = ports[application.id]
        if not all(each.value for each in own.inputs):
            continue  # that has been reported, and the positions mean nothing
        for each in application.sampling:
            place = own.inputs[each.position].place
            for source in _source_of(application.inputs[each.position], ports):
                if problem := _why_not(application, each, source):
                    findings.add(place, problem)
            if application.appends and each.shares[0] < 1:
                findings.warn(
                    place,
                    f'"{application.entry}" appends what it makes of a sample, and no later run appends the '
                    "rows that the sample left out",
                )


def _source_of(port: DirectInput | Edge, ports: Mapping[str, Ports]) -> Iterator[DirectInput | Output]:
    """Nothing for an edge that is at fault."""
    if isinstance(port, DirectInput):
        yield port
    elif port.producer in ports and port.port > 0:
        outputs = ports[port.producer].outputs[port.port - 1 : port.port]
        yield from (each.value for each in outputs if each.value)


def _why_not(application: Application, sampling: Sampling, source: DirectInput | Output) -> str | None:
    if source.kind == "table":
        return (
            "a table cannot be sampled, since its catalog says which files belong to it; have an earlier "
            "application write it to a path as Parquet, and sample that"
        )
    if source.kind == "memory":
        return "a mem: port has no files to sample; give that output a path"
    if not source.check:
        return "only a local, HDFS or S3 path that is checked can be sampled"
    if is_own_target(source, application.outputs):
        return f'"{application.entry}" also writes here, and would lose the rows that a sample leaves out'
    can_ask = application.uses_app or application.kind == "sql"
    if sampling.position in application.untold_inputs and not can_ask:
        home = "command" if application.kind == "command" else "args"
        return (
            f'no template passes this input to "{application.entry}", so it would not read the sample; '
            f"put {{i{sampling.port}}} in its {home}"
        )
    return None

"""Checks that both ends of each `mem:` port share the session, and that its producer can run again."""

from collections.abc import Mapping

from paceline.dsl.build.ports import Ports
from paceline.dsl.pipeline import Application, Edge
from paceline.dsl.schema.findings import Findings


def check_memory_ports(
    applications: Mapping[str, Application], ports: Mapping[str, Ports], findings: Findings
) -> None:
    held = {
        Edge(name, number): port.value.location
        for name, own in ports.items()
        for number, port in enumerate(own.outputs, 1)
        if port.value is not None and port.value.kind == "memory"
    }
    for name, application in applications.items() if held else ():
        own = ports[name]
        written = [port.place for n, port in enumerate(own.outputs, 1) if Edge(name, n) in held]
        read = [port.place for port in own.inputs if port.value in held]
        if why := _why_outside(application):
            for place in (*read, *written):
                findings.add(place, f"a mem: port lives in the shared Spark session, and {why}")
        elif written:
            _check_repeatable(application, own, findings)


def _why_outside(application: Application) -> str | None:
    name = application.copy_of or application.id
    if application.kind == "command":
        return f'"{name}" is a command; give the port a path'
    if application.isolated:
        return f'"{name}" is isolated; give the port a path, or give "{name}" "isolated": false'
    return None


def _check_repeatable(application: Application, ports: Ports, findings: Findings) -> None:
    for port in ports.outputs:
        if port.value is not None and port.value.write != "staged":
            findings.add(
                port.place,
                f'"{application.copy_of or application.id}" has a mem: port, so it runs again if the session '
                "is lost, and its other outputs must be staged; write this one in another application",
            )

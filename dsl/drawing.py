"""A pipeline's graph as text, DOT, Mermaid or a JSON document."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from paceline.dsl.pipeline import Application, DirectInput, Edge, Output, Pipeline
from paceline.dsl.secrets import redact
from paceline.wording import counted

GRAPH_VERSION = 1


@dataclass(frozen=True)
class _Node:
    key: str
    label: str
    is_data: bool


@dataclass(frozen=True)
class _Arrow:
    source: str
    target: str
    label: str
    dashed: bool = False


class Drawing:
    """Paths are shown from the pipeline's folder, and secrets in them are masked."""

    def __init__(self, pipeline: Pipeline, secrets: frozenset[str]) -> None:
        self._pipeline = pipeline
        self._secrets = secrets

    def text(self) -> str:
        return "\n".join(line for each in self._pipeline.applications for line in self._lines(each))

    def dot(self) -> str:
        nodes, arrows = self._picture()
        lines = ["digraph pipeline {", "  rankdir=LR;"]
        for node in nodes:
            shape = "cylinder" if node.is_data else "box"
            lines.append(f'  {node.key} [label="{_for_dot(node.label)}", shape={shape}];')
        for arrow in arrows:
            style = ", style=dashed" if arrow.dashed else ""
            lines.append(f'  {arrow.source} -> {arrow.target} [label="{arrow.label}"{style}];')
        return "\n".join([*lines, "}"])

    def mermaid(self) -> str:
        nodes, arrows = self._picture()
        lines = ["flowchart LR"]
        for node in nodes:
            label = f'"{_for_mermaid(node.label)}"'
            lines.append(f"  {node.key}[({label})]" if node.is_data else f"  {node.key}[{label}]")
        for arrow in arrows:
            lines.append(
                f'  {arrow.source} {"-.->" if arrow.dashed else "-->"}|"{arrow.label}"| {arrow.target}'
            )
        return "\n".join(lines)

    def document(self) -> dict[str, Any]:
        applications = [
            {
                "id": each.id,
                "kind": each.kind,
                "path": each.path or None,
                "class": each.main_class,
                "isolated": each.isolated,
                "copy_of": each.copy_of,
                "levels": each.level_count,
                "inputs": [{**self._port(port), "input": n} for n, port in _numbered_inputs(each)],
                "outputs": [{**self._port(port), "write": port.write} for port in each.outputs],
                "after": list(_after(each)),
                "always": each.always,
                **(_placement(each) if self._pipeline.settings.clusters else {}),
            }
            for each in self._pipeline.applications
        ]
        return {"version": GRAPH_VERSION, "applications": applications}

    def _port(self, port: DirectInput | Edge | Output) -> dict[str, Any]:
        if isinstance(port, Edge):
            return {"kind": "edge", "producer": port.producer, "port": port.port}
        return {"kind": port.kind, "location": redact(port.location, self._secrets)}

    def _lines(self, application: Application) -> Iterator[str]:
        is_command = application.kind == "command"
        program = self._short(redact(application.args[0], self._secrets) if is_command else application.path)
        notes = [f"command {program}" if is_command else program] if program else []
        notes += filter(None, [_where(application)])
        notes += [application.main_class] if application.main_class else []
        notes += ["isolated"] if application.isolated else []
        notes += [counted(len(application.levels), "level")] if application.levels else []
        notes += ["optional"] if application.optional else []
        notes += ["always"] if application.always else []
        yield f"{application.id} ({', '.join(notes)})"
        for position, (number, port) in enumerate(_numbered_inputs(application)):
            copied = "".join(
                f", on {cluster} through {name}" for cluster, name in _copies(application, position)
            )
            waited = " (waited for)" if isinstance(port, DirectInput) and port.wait else ""
            yield f"  i{number} <- {self._label(port)}{waited}{copied}"
        for name in _after(application):
            yield f"  after {name}"
        for number, output in enumerate(application.outputs, 1):
            write = "" if output.write == "staged" else f" ({output.write})"
            yield f"  o{number} -> {self._label(output)}{write}"

    def _picture(self) -> tuple[list[_Node], list[_Arrow]]:
        """Applications, with the data that enters the graph and the data that no application reads."""
        applications = self._pipeline.applications
        keys = {each.id: f"a{n}" for n, each in enumerate(applications, 1)}
        read = {port for each in applications for port in each.inputs}
        data: dict[tuple[str, str], _Node] = {}

        def key_of(port: DirectInput | Output) -> str:
            node = _Node(f"d{len(data) + 1}", self._label(port), is_data=True)
            return data.setdefault((port.kind, port.location), node).key

        arrows = []
        for each in applications:
            for position, (n, port) in enumerate(_numbered_inputs(each)):
                copies = _copies(each, position)
                for cluster, name in copies:
                    label = f"i{n} on {cluster}" if len(each.clusters) > 1 else f"i{n}"
                    arrows.append(_Arrow(keys[name], keys[each.id], label, dashed=len(each.clusters) > 1))
                if len(copies) == len(each.clusters):
                    continue
                if isinstance(port, Edge):
                    arrows.append(_Arrow(keys[port.producer], keys[each.id], f"o{port.port} to i{n}"))
                else:
                    arrows.append(_Arrow(key_of(port), keys[each.id], f"i{n}"))
            arrows += (_Arrow(keys[name], keys[each.id], "after", dashed=True) for name in _after(each))
            for n, output in enumerate(each.outputs, 1):
                if Edge(each.id, n) not in read and each.kind != "transfer":
                    arrows.append(_Arrow(keys[each.id], key_of(output), f"o{n}"))
        steps = (_Node(keys[each.id], _titled(each), is_data=False) for each in applications)
        return [*steps, *data.values()], arrows

    def _label(self, port: DirectInput | Edge | Output) -> str:
        if isinstance(port, Edge):
            return f"#{port.producer}.o{port.port}"
        location = redact(port.location, self._secrets)
        if port.kind == "memory":
            return f"mem:{location}"
        return f"table:{location}" if port.kind == "table" else self._short(location)

    def _short(self, location: str) -> str:
        return location.removeprefix(os.path.join(self._pipeline.folder, ""))


def _where(application: Application) -> str:
    clusters = " or ".join(application.clusters)
    return clusters and f"{'transfer to' if application.kind == 'transfer' else 'on'} {clusters}"


def _titled(application: Application) -> str:
    return f"{application.id} ({where})" if (where := _where(application)) else application.id


def _copies(application: Application, position: int) -> list[tuple[str, str]]:
    """The clusters on which it reads that input through a transfer, each with the transfer's id."""
    return [(cluster, each[position]) for cluster, each in application.transfers.items() if position in each]


def _placement(application: Application) -> dict[str, Any]:
    transfers = [
        {"input": number, "cluster": cluster, "id": name}
        for position, (number, _) in enumerate(_numbered_inputs(application))
        for cluster, name in _copies(application, position)
    ]
    return {"clusters": list(application.clusters), "transfers": transfers}


def _after(application: Application) -> tuple[str, ...]:
    return (*application.after, *application.waits_for)


def _numbered_inputs(application: Application) -> Iterator[tuple[int, DirectInput | Edge]]:
    """The edges of a gather share a number."""
    for number, group in enumerate(application.by_input_port(application.inputs), 1):
        yield from ((number, port) for port in group)


def _for_dot(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n")


def _for_mermaid(text: str) -> str:
    # Mermaid reads HTML and Markdown in labels; anything but plain characters becomes an entity.
    return "".join(each if each.isalnum() or each in " ./-" else f"#{ord(each)};" for each in text)

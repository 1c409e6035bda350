"""Checks the edges of a configuration, and puts its applications in dependency order."""

import heapq
from collections.abc import Collection, Iterator, Mapping

from paceline.dsl.build.ports import Ports
from paceline.dsl.pipeline import Edge
from paceline.dsl.schema.findings import Findings, Position
from paceline.wording import counted

Upstream = Mapping[str, Mapping[str, Position]]
"""For each id, the ids that it waits for, each with the place that says so."""


def check_wiring(ports: Mapping[str, Ports], defined: Collection[str], findings: Findings) -> Upstream:
    upstream: dict[str, dict[str, Position]] = {name: {} for name in ports}
    for name, own in ports.items():
        for producer, port, place in _links(own):
            if producer == name:
                findings.add(place, f'"{name}" ' + ("waits for itself" if port is None else "feeds itself"))
            elif producer in ports:
                upstream[name].setdefault(producer, place)
                _check_port_number(producer, port, ports[producer], place, findings)
            elif producer in defined:
                findings.add(place, f'"{producer}" has no entry in configuration, so it does not run')
            else:
                findings.add(place, f'unknown application "{producer}"{findings.suggest(producer, ports)}')
    return upstream


def _links(ports: Ports) -> Iterator[tuple[str, int | None, Position]]:
    for port in ports.inputs:
        if isinstance(port.value, Edge):
            yield port.value.producer, port.value.port, port.place
    for waited in ports.after:
        yield waited.value, None, waited.place


def _check_port_number(
    name: str, port: int | None, ports: Ports, place: Position, findings: Findings
) -> None:
    if port == 0:
        meant = f"{ports.copy_of}.*" if ports.copy_of else name
        findings.add(place, f'ports count from 1; did you mean "#{meant}.o1"?')
    elif port is not None and port > len(ports.outputs) and "o" not in ports.damaged:
        outputs = counted(len(ports.outputs), "output")
        findings.add(place, f'"{ports.copy_of or name}" has {outputs}, so there is no o{port}')


def dependency_order(upstream: Upstream, findings: Findings) -> list[str]:
    """Every id after those it waits for, and otherwise as written. Each cycle is reported, then broken."""
    names = list(upstream)
    position = {name: n for n, name in enumerate(names)}
    waiting = {name: dict(producers) for name, producers in upstream.items() if producers}
    consumers: dict[str, list[str]] = {name: [] for name in names}
    for name, producers in upstream.items():
        for producer in producers:
            consumers[producer].append(name)
    ready = [position[name] for name in names if name not in waiting]
    order: list[str] = []
    while ready or waiting:
        if not ready:
            cycle = _find_cycle(waiting)
            findings.add(upstream[cycle[0]][cycle[-1]], "a cycle: " + " -> ".join([*cycle, cycle[0]]))
            ready = sorted(position[name] for name in cycle)
            for name in cycle:
                del waiting[name]
        order.append(names[heapq.heappop(ready)])
        for consumer in filter(waiting.__contains__, consumers[order[-1]]):
            del waiting[consumer][order[-1]]
            if not waiting[consumer]:
                del waiting[consumer]
                heapq.heappush(ready, position[consumer])
    return order


def _find_cycle(waiting: Upstream) -> list[str]:
    """A cycle, in the direction that data flows. Everything in `waiting` waits for something else in it."""
    seen: dict[str, int] = {}
    name = next(iter(waiting))
    while name not in seen:
        seen[name] = len(seen)
        name = next(iter(waiting[name]))
    return [name, *reversed(list(seen)[seen[name] + 1 :])]


class Ancestry:
    """Answers whether one application always finishes before another starts."""

    def __init__(self, order: list[str], upstream: Mapping[str, Collection[str]]) -> None:
        self._bit = {name: 1 << n for n, name in enumerate(order)}
        self._ancestors = dict.fromkeys(order, 0)
        for name in order:
            for producer in upstream[name]:
                self._ancestors[name] |= self._bit[producer] | self._ancestors[producer]

    def precedes(self, first: str, second: str) -> bool:
        return bool(self._ancestors[second] & self._bit[first])

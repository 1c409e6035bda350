"""Places the graph in columns, from left to right."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from paceline.report.model import Step

MOST_LABELLED = 40
MOST_EDGES = 3000
TALLEST_COLUMN = 16
_WIDTH_TO_FILL = 1080
_PADDING = 4
_HEADROOM = 14
_RAMP = 28


@dataclass(frozen=True)
class Box:
    step: Step
    x: float
    y: float


@dataclass(frozen=True)
class Drawing:
    """`edges` are SVG paths. A graph with more than `MOST_EDGES` has none drawn."""

    nodes: Sequence[Box]
    edges: Sequence[str]
    edge_count: int
    labelled: bool
    node_width: int
    node_height: int
    width: float
    height: float


def draw(steps: Sequence[Step]) -> Drawing:
    labelled = len(steps) <= MOST_LABELLED
    width, height, gap = (124, 46, 14) if labelled else (14, 14, 4)
    layers = _layers(steps)
    depth = {index: number for number, layer in enumerate(layers) for index in layer}
    links = [(parent, index) for index, step in enumerate(steps) for parent in step.parents]
    skipping = {link for link in links if labelled and depth[link[1]] - depth[link[0]] > 1}
    top = _PADDING + (_HEADROOM if skipping else 0)
    # A layer that is too tall is folded into a block of columns.
    folds = [1 if labelled else math.ceil(len(layer) / TALLEST_COLUMN) for layer in layers]
    tallest = max(math.ceil(len(layer) / count) for layer, count in zip(layers, folds, strict=True))
    spare = (_WIDTH_TO_FILL - sum(folds) * (width + gap)) / max(len(layers) - 1, 1)
    between, left = min(max(spare, width / 8), 90 if labelled else 200), float(_PADDING)
    nodes = {}
    for layer, count in zip(layers, folds, strict=True):
        above = (tallest - math.ceil(len(layer) / count)) / 2
        for place, index in enumerate(layer):
            row, column = divmod(place, count)
            x, y = left + column * (width + gap), top + (above + row) * (height + gap)
            nodes[index] = Box(steps[index], round(x, 1), y)
        left += count * (width + gap) + between
    overhead = {
        (parent, child): min(nodes[layer[0]].y for layer in layers[depth[parent] + 1 : depth[child]])
        - _HEADROOM
        for parent, child in skipping
    }
    edges = [
        _edge(nodes[link[0]], nodes[link[1]], width, height, overhead.get(link))
        for link in (links if len(links) <= MOST_EDGES else ())
    ]
    extent = round(left - between - gap + _PADDING), top + tallest * (height + gap) - gap + _PADDING
    return Drawing(list(nodes.values()), edges, len(links), labelled, width, height, *extent)


def _layers(steps: Sequence[Step]) -> list[list[int]]:
    """Each step lies right of its parents, and near their height."""
    depths: list[int] = []
    by_depth = defaultdict(list)
    for index, step in enumerate(steps):
        depths.append(max((depths[parent] + 1 for parent in step.parents), default=0))
        by_depth[depths[-1]].append(index)
    layers = [layer for _, layer in sorted(by_depth.items())]
    heights: dict[int, float] = {}
    for layer in layers:
        layer.sort(key=lambda index: fmean([heights[parent] for parent in steps[index].parents] or [0]))
        heights |= {index: (row + 0.5) / len(layer) for row, index in enumerate(layer)}
    return layers


def _edge(source: Box, target: Box, width: int, height: int, over: float | None) -> str:
    """An edge that skips layers goes `over` them, so as not to vanish behind their nodes."""
    x1, y1, x2, y2 = source.x + width, source.y + height / 2, target.x, target.y + height / 2
    if over is None:
        return f"M{x1:g} {y1:g}{_bend(x1, y1, x2, y2)}"
    return f"M{x1:g} {y1:g}{_bend(x1, y1, x1 + _RAMP, over)}H{x2 - _RAMP:g}{_bend(x2 - _RAMP, over, x2, y2)}"


def _bend(x1: float, y1: float, x2: float, y2: float) -> str:
    middle = (x1 + x2) / 2
    return f"C{middle:g} {y1:g} {middle:g} {y2:g} {x2:g} {y2:g}"

"""The implication graph: stronger norms on the left, and what follows from them on the right.

Equivalent norms share a node, and the transitive reduction drops the arrows that follow from others. The drawing is
layered (Sugiyama's method), with one pass of the barycentre heuristic to order each layer.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import networkx as nx

from normdsl.linter.finding import Finding
from normdsl.report.blocks import Fragment

_ROW, _BOX, _GAP, _LETTER, _PADDING = 32, 24, 70, 7.3, 10
_LONGEST_LABEL, _LONGEST_CAPTION = 48, 100

# A node is the names of some equivalent norms, or else the number of a set that implies a norm together.
Key = tuple[str, ...] | int


@dataclass(frozen=True)
class GraphNode:
    label: str
    title: str
    kind: str
    x: float
    y: float
    width: float


def drawings(findings: Sequence[Finding]) -> Iterator[Fragment]:
    """One drawing for each connected part, the smallest first."""
    graph = _graph(findings)
    titles = {norm.name: norm.title or "" for finding in findings for norm in finding.involved}
    clashing = {name for finding in findings if finding.code == "conflict" for name in finding.norms}
    order = {key: place for place, key in enumerate(graph)}
    for part in sorted(nx.weakly_connected_components(graph), key=len):
        yield _drawing(graph, sorted(part, key=order.__getitem__), titles, clashing)


def _graph(findings: Sequence[Finding]) -> nx.DiGraph:
    twins: dict[str, list[str]] = {}
    for finding in (finding for finding in findings if finding.code == "equivalent"):
        later, earliest = finding.norms
        twins[later] = twins.setdefault(earliest, [earliest])
        twins[later].append(later)

    def key(name: str) -> Key:
        return tuple(twins.get(name, [name]))

    graph = nx.DiGraph()
    graph.add_nodes_from(map(key, twins))
    implied = [finding.norms for finding in findings if finding.code == "implied"]
    graph.add_edges_from((key(names[1]), key(names[0])) for names in implied if len(names) == 2)
    if nx.is_directed_acyclic_graph(graph):
        graph.remove_edges_from(graph.edges - nx.transitive_reduction(graph).edges)
    for number, (conclusion, *premises) in enumerate(implied):
        if len(premises) > 1:
            graph.add_edges_from([*((key(name), number) for name in premises), (number, key(conclusion))])
    return graph


def _layers(graph: nx.DiGraph, keys: list[Key]) -> list[list[Key]]:
    """The nodes by column. Sets can imply each other in a circle, and then one of its arrows points back."""
    forward = nx.DiGraph(graph.subgraph(keys))
    while not nx.is_directed_acyclic_graph(forward):
        circle = nx.find_cycle(forward)
        forward.remove_edge(*next((edge for edge in circle if isinstance(edge[1], int)), circle[0]))
    depths = {key: depth for depth, layer in enumerate(nx.topological_generations(forward)) for key in layer}
    # Each node moves up beside what it implies, so that few arrows pass behind a box.
    for key in reversed(list(depths)):
        depths[key] = min((depths[later] - 1 for later in forward.succ[key]), default=depths[key])
    return [[key for key in keys if depths[key] == depth] for depth in sorted(set(depths.values()))]


def _boxes(
    graph: nx.DiGraph, layers: list[list[Key]], titles: dict[str, str], clashing: set[str]
) -> dict[Key, GraphNode]:
    """A box for each node. Each layer is sorted in place, by the mean height of the nodes that point to each."""
    height = _ROW * max(map(len, layers))
    boxes: dict[Key, GraphNode] = {}
    left = 2.0
    for layer in layers:
        layer.sort(key=lambda key: fmean([boxes[one].y for one in graph.pred[key] if one in boxes] or [0]))
        labels = [_label(key) for key in layer]
        width = _LETTER * max(map(len, labels)) + 2 * _PADDING
        for row, (key, label) in enumerate(zip(layer, labels, strict=True)):
            names = () if isinstance(key, int) else key
            kind = (
                "clashing" if clashing.intersection(names) else "implied" if graph.pred[key] else "strongest"
            )
            title = "; ".join(f"{name} {titles[name]}".strip() for name in names) or "these together"
            y = round(height * (row + 0.5) / len(layer), 1)
            boxes[key] = GraphNode(label, title, kind if names else "joint", left, y, round(width, 1))
        left += round(width + _GAP)
    return boxes


def _drawing(graph: nx.DiGraph, keys: list[Key], titles: dict[str, str], clashing: set[str]) -> Fragment:
    layers = _layers(graph, keys)
    boxes = _boxes(graph, layers, titles, clashing)
    last = boxes[layers[-1][0]]
    arrows = [_arrow(boxes[start], boxes[end]) for start, end in graph.edges(keys)]
    # Nothing lies to the right of the last layer, so there is room for its titles.
    captions = [
        (boxes[key], _cut(titles[key[0]], _LONGEST_CAPTION)) for key in layers[-1] if isinstance(key, tuple)
    ]
    room = max((_LETTER * len(caption) + _PADDING for _, caption in captions if caption), default=0)
    values = {
        "width": round(last.x + round(last.width) + 2 + room),
        "height": _ROW * max(map(len, layers)),
        "box_height": _BOX,
        "captions": captions,
    }
    return Fragment(
        "linter/report/templates/implications.svg",
        {**values, "boxes": list(boxes.values()), "arrows": arrows},
    )


def _label(key: Key) -> str:
    return "and" if isinstance(key, int) else _cut(" = ".join(key), _LONGEST_LABEL)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _arrow(start: GraphNode, end: GraphNode) -> str:
    if end.x > start.x:
        x, tip, bend = start.x + start.width, end.x - 6, _GAP / 2
    else:
        x, tip, bend = start.x, end.x + end.width + 6, -_GAP / 2
    return f"M{x:g} {start.y:g}C{x + bend:g} {start.y:g} {tip - bend:g} {end.y:g} {tip:g} {end.y:g}"

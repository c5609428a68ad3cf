"""Decision trees from the values of some variables to what is remembered for them.

A tree has one level for each variable. A branch is a dict from values to subtrees, and its entry `OTHER` serves all
the values that it does not list. A leaf is a list that is never empty. A *path* is a value for each level, or `ANY`.
So a step that names only some of the variables touches a subtree, and never all pairs of values.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from normdsl.evaluate.monitor.pending import Agenda, Mark

Leaf: TypeAlias = list[Any]
# A leaf, or a dict of trees.
Tree: TypeAlias = Any
Path: TypeAlias = Sequence[Any]

ANY, OTHER = Mark.ANY, Mark.OTHER


class Table:
    """One operator's tree in one history. It is pruned once the `work` done on it is as much as it had `room` for."""

    __slots__ = ("room", "tree", "work")

    def __init__(self, leaf: Tree, levels: int) -> None:
        self.tree: Tree = leaf
        for _ in range(levels):
            self.tree = {OTHER: self.tree}
        self.work = self.room = 0


def find(tree: Tree, key: Path) -> Leaf:
    """The leaf that serves a value for each level."""
    for value in key:
        tree = tree.get(value) or tree[OTHER]
    leaf: Leaf = tree
    return leaf


def leaves(tree: Tree, path: Path) -> list[tuple[tuple[Any, ...], Leaf]]:
    """The leaves that serve a path, each with the values on the way to it."""
    found: list[tuple[tuple[Any, ...], Tree]] = [((), tree)]
    for value in path:
        if value is ANY:
            found = [((*key, each), child) for key, branch in found for each, child in branch.items()]
        else:
            found = [((*key, value), branch.get(value) or branch[OTHER]) for key, branch in found]
    return found


def own(tree: Tree, key: Iterable[Any], copy: Callable[[Leaf], Leaf], agenda: Agenda) -> Leaf:
    """The leaf that serves only a value for each level. A new one starts as a copy of the one that served them."""
    for value in key:
        if value not in tree:
            agenda.put(tree, value, _copied(tree[OTHER], copy))
        tree = tree[value]
    leaf: Leaf = tree
    return leaf


def split(tree: Tree, path: Path, copy: Callable[[Leaf], Leaf], agenda: Agenda) -> None:
    """Give a path leaves of its `own`."""
    branches = [tree]
    for value in path:
        if value is ANY:
            branches = [child for branch in branches for child in branch.values()]
        else:
            branches = [own(branch, [value], copy, agenda) for branch in branches]


def _copied(tree: Tree, copy: Callable[[Leaf], Leaf]) -> Tree:
    return (
        copy(tree) if type(tree) is list else {value: _copied(child, copy) for value, child in tree.items()}
    )


def pruned(tree: Tree, trim: Callable[[Leaf], None], same: Callable[[Leaf, Leaf], bool]) -> Tree:
    """The tree with each leaf trimmed, and without the subtrees that are then the same as that of any other value."""
    if type(tree) is list:
        trim(tree)
        return tree
    other = pruned(tree[OTHER], trim, same)
    kept = {OTHER: other}
    for value, child in tree.items():
        if value is not OTHER and not _same(child := pruned(child, trim, same), other, same):
            kept[value] = child
    return kept


def _same(one: Tree, other: Tree, same: Callable[[Leaf, Leaf], bool]) -> bool:
    if type(one) is list:
        return same(one, other)
    return one.keys() == other.keys() and all(
        _same(child, other[value], same) for value, child in one.items()
    )


def all_leaves(tree: Tree, levels: int) -> list[Leaf]:
    found = [tree]
    for _ in range(levels):
        found = [child for branch in found for child in branch.values()]
    return found

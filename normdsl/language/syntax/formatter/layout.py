"""Where spaces and line breaks go: a method for each rule of the grammars that is more than words in a row."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from lark import Token, Tree

from normdsl.language.operators import OPERATORS, Precedence
from normdsl.language.syntax.formatter.boxes import CLOSERS, INDENT, Box, Break, Part, Word, first_word

Node = Tree[Token] | Token

_TIGHT_BEFORE = (",", ":", ".", "..", "%", "^", *CLOSERS)
_TIGHT_AFTER = (".", "..", "^", "(", "[", "{")
_TIGHT_RULES = ("window", "parameters")
_LEVELS = (
    ("<->", "⇔", "⟺", "↔"),
    ("->", "⇒", "⟹", "→"),
    *(
        tuple(symbol for symbol, operator in OPERATORS.items() if operator.precedence is level)
        for level in (Precedence.SUM, Precedence.PRODUCT)
    ),
)
_CHAINS = ("conjunction", "disjunction", "temporal", "infix", "not_in")
_COLLECTIONS = ("set", "list_", "map")
_SMALL = ("name", "key", "text", "number", "duration", "reference", "dotted")
_PARAGRAPHS = ("norm", "claim", "generated_space", "log", "scenario", "example", "world")


def _rule(node: Node) -> str:
    return str(node.data) if isinstance(node, Tree) else ""


def _place(nodes: Sequence[Node], *symbols: str) -> int:
    """Where the first of some symbols is, or else the end."""
    return next((place for place, node in enumerate(nodes) if node in symbols), len(nodes))


def _is_small(node: Node) -> bool:
    if isinstance(node, Tree) and node.data == "prefix":
        node = node.children[1]
    return _rule(node) in _SMALL


def _level(node: Node) -> tuple[str, ...] | None:
    """The operators that bind as tightly as this node's."""
    operator = node.children[1] if isinstance(node, Tree) and node.data == "infix" else None
    return next((level for level in _LEVELS if operator in level), None)


def _flattened(chain: Tree[Token]) -> Iterator[Node]:
    """`a + b - c` as one row of operands and operators."""
    level = _level(chain)
    for child in chain.children:
        if level and isinstance(child, Tree) and _level(child) is level:
            yield from _flattened(child)
        else:
            yield child


def _with_commas(items: list[Part], fills: bool) -> list[Part]:
    parts = items[:1]
    for item in items[1:]:
        parts += [",", Box([Break(), item], group=fills)]
    return parts


class BoxBuilder:
    def __init__(self, words: dict[int, Word]) -> None:
        self.words = words

    def file(self, tree: Tree[Token]) -> Box:
        end = next(reversed(self.words.values()))
        return Box([*self._statements(tree.children, " "), Break(), end])

    def part(self, node: Node) -> Part:
        if isinstance(node, Token):
            return "," if node == "," else self.words[node.start_pos or 0]
        if node.data in _CHAINS:
            return self._chain(node, INDENT)
        if len(node.children) == 1:
            return self.part(node.children[0])
        method: Callable[[Sequence[Node]], Box] = getattr(self, f"_lay_{node.data}", self._row)
        return method(node.children)

    def _row(self, nodes: Sequence[Node]) -> Box:
        """Words with spaces between them."""
        parts: list[Part] = []
        for before, node in zip([None, *nodes], nodes, strict=False):
            tight = before in _TIGHT_AFTER or node in _TIGHT_BEFORE or _rule(node) in _TIGHT_RULES
            parts += [self.part(node)] if before is None or tight else [" ", self.part(node)]
        return Box(parts)

    def _tight(self, nodes: Sequence[Node]) -> Box:
        return Box([self.part(node) for node in nodes])

    def _bracket(self, nodes: Sequence[Node], inside: list[Part], last: Break, tall: bool = False) -> Box:
        """`nodes` runs from the opening bracket to the closing one, before which `last` stands."""
        middle: list[Part] = [Box([Break(last.flat), *inside], indent=INDENT), last] if inside else []
        return Box([self.part(nodes[0]), *middle, self.part(nodes[-1])], group=True, tall=tall)

    def _enclosed(self, node: Node) -> Part:
        """A formula that has its lines to itself, so that its operators need no indent."""
        return self._chain(node, 0) if isinstance(node, Tree) and node.data in _CHAINS else self.part(node)

    def _chain(self, chain: Tree[Token], indent: int) -> Box:
        """Operators lead their lines."""
        first, *rest = nodes = list(_flattened(chain))
        tests_membership = _rule(nodes[-1]) in _COLLECTIONS and len(nodes) <= 4 and not _level(chain)
        if tests_membership or "^" in rest or ".." in rest:
            return self._row(nodes)
        links = [rest] if chain.data in ("temporal", "not_in") else zip(rest[::2], rest[1::2], strict=True)
        parts: list[Part] = []
        for link in links:
            parts += [Break(), self._row(link)]
        return Box([self.part(first), Box(parts, indent=indent)], group=True)

    def _list(self, nodes: Sequence[Node]) -> Box:
        """Small items fill their lines, unless one has a comment beside it. Others get a line each."""
        items = [node for node in nodes[1:-1] if node != ","]
        parts = [self.part(item) for item in items]
        beside = any(word.aside for word in map(first_word, [*parts[1:], self.part(nodes[-1])]) if word)
        fills = not beside and all(map(_is_small, items))
        return self._bracket(nodes, _with_commas(parts, fills), Break("", ","))

    def _run_on(self, nodes: Sequence[Node], start: int) -> Box:
        """Some words, then from `start` a list without brackets."""
        items = _with_commas([self.part(node) for node in nodes[start:] if node != ","], fills=True)
        return Box([self._row(nodes[:start]), " " if items else "", Box(items, indent=INDENT)], group=True)

    def _statements(self, nodes: Sequence[Node], joiner: str) -> list[Part]:
        """A line each. Blank lines stay, and are added around declarations of several lines."""
        laid = [(_rule(node), self.part(node)) for node in nodes if node != ","]
        parts = [part for _, part in laid[:1]]
        for neighbours in pairwise(laid):
            part = neighbours[1][1]
            word = first_word(part)
            apart = any(rule in _PARAGRAPHS and isinstance(box, Box) and box.tall for rule, box in neighbours)
            if apart and word and "" not in word.above:
                word.above.insert(0, "")
            parts += [Break(joiner, keeps_blank=True), part]
        return parts

    def _braced(self, nodes: Sequence[Node], body: list[Part], tall: bool) -> Box:
        start = _place(nodes, "{")
        braces = self._bracket(nodes[start:], body, Break(), tall and bool(body))
        return Box([self._row(nodes[:start]), " ", braces]) if start else braces

    # Declarations

    def _lay_group(self, nodes: Sequence[Node]) -> Box:
        start = _place(nodes, "{")
        head = self._row(nodes[:start])
        return Box([head, " ", self._list(nodes[start:])]) if start < len(nodes) else head

    _lay_holidays = _lay_listed_space = _lay_group

    def _lay_ordered_sort(self, nodes: Sequence[Node]) -> Box:
        """The members fill their lines, and a `<` leads each further line."""
        start = _place(nodes, "{")
        first, *rest = nodes[start + 1 : -1]
        links = [
            Box([Break(), self._row(link)], group=True) for link in zip(rest[::2], rest[1::2], strict=True)
        ]
        members = self._bracket(nodes[start:], [self.part(first), *links], Break(""))
        return Box([self._row(nodes[:start]), " ", members])

    def _lay_action(self, nodes: Sequence[Node]) -> Box:
        """A lone sort or set stays against its brackets."""
        is_list = len(nodes) > 2 and len([node for node in nodes[3:-1] if node != ","]) > 1
        parameters = self._list(nodes[2:]) if is_list else self._tight([n for n in nodes[2:] if n != ","])
        return Box([self._row(nodes[:2]), parameters])

    def _lay_parameters(self, nodes: Sequence[Node]) -> Box:
        return self._list(nodes) if nodes else Box([])

    def _lay_definition(self, nodes: Sequence[Node]) -> Box:
        if _rule(nodes[-1]) in _COLLECTIONS:
            return self._row(nodes)
        body = Box([Break(), self._enclosed(nodes[-1])], group=True, indent=INDENT)
        return Box([self._row(nodes[:-1]), body])

    def _lay_norm(self, nodes: Sequence[Node]) -> Box:
        """Only a norm that is nothing but a name and a formula may take one line."""
        rule = nodes[-2]
        assert isinstance(rule, Tree)
        close = _place(rule.children, ")") + 1
        body: list[Part] = [self._lay_binder(rule.children[:close])]
        for clause in rule.children[close:]:
            body += [Break(), self.part(clause)]
        return self._braced(nodes, body, tall=len(body) > 1 or _place(nodes, "{") > 2)

    _lay_generated_space = _lay_norm

    def _lay_claim(self, nodes: Sequence[Node]) -> Box:
        start = _place(nodes, "{")
        return self._braced(nodes, [self._lay_binder(nodes[start + 1 : -1])], tall=start > 2)

    def _lay_clause(self, nodes: Sequence[Node]) -> Box:
        if nodes[0] == "unless" and len(nodes) > 2:
            then = Box([Break(), self._row(nodes[2:])], indent=INDENT)
            return Box([self._row(nodes[:2]), then], group=True)
        if nodes[0] == "allow":
            return self._run_on(nodes, 1)
        if nodes[0] != "every":
            return self._row(nodes)
        spell = Box([Break(), self._row(nodes[2:4]), Break(), self._row(nodes[4:])], indent=INDENT)
        return Box([self._row(nodes[:2]), spell], group=True)

    # Formulas and values

    def _lay_atom(self, nodes: Sequence[Node]) -> Box:
        """Round brackets, which may hold an aggregate's `where`."""
        where: list[Part] = [Break(), self._row(nodes[2:-1])] if len(nodes) > 3 else []
        return self._bracket(nodes, [self._enclosed(nodes[1]), *where], Break(""))

    _lay_value_atom = _lay_atom

    def _lay_binder(self, nodes: Sequence[Node]) -> Box:
        return Box([self._row(nodes[:-3]), " ", self._lay_atom(nodes[-3:])])

    _lay_quantified = _lay_binder

    def _lay_conditional(self, nodes: Sequence[Node]) -> Box:
        """Each `else` leads a line, and `else if` goes on at the same indent."""
        parts: list[Part] = []
        lead: Sequence[Node] = ()
        while True:
            then = Box([Break(), self._row(nodes[2:4])], indent=INDENT)
            parts += [Box([self._row([*lead, *nodes[:2]]), then], group=True), Break()]
            last = nodes[-1]
            if not isinstance(last, Tree) or last.data != "conditional":
                return Box([*parts, self._row(nodes[4:])], group=True)
            lead, nodes = nodes[4:5], last.children

    def _lay_setting(self, nodes: Sequence[Node]) -> Box:
        return self._row(nodes) if nodes[1] == "=" else self._lay_binder(nodes)

    def _lay_aggregate(self, nodes: Sequence[Node]) -> Box:
        """`max(a.x)` reads as a call, and `count (F)` and `max[0, 3] (a.x)` as operators."""
        start = _place(nodes, "(")
        head = self._row(nodes[:start])
        space = " " if start > 1 or (head.first and head.first.text == "count") else ""
        return Box([head, space, self._lay_atom(nodes[start:])])

    def _lay_call(self, nodes: Sequence[Node]) -> Box:
        return Box([self.part(nodes[0]), self._list(nodes[1:])])

    def _lay_prefix(self, nodes: Sequence[Node]) -> Box:
        spelt = isinstance(nodes[0], Tree) and nodes[0].children == ["not"]
        return self._row(nodes) if spelt else self._tight(nodes)

    _lay_event = _lay_call
    _lay_set = _lay_list_ = _lay_map = _list
    _lay_code = _tight

    # Blocks

    def _lay_block_body(self, nodes: Sequence[Node]) -> Box:
        """Only a block of one setting may take one line."""
        entries = [node for node in nodes[1:-1] if node != ","]
        return self._braced(nodes, self._statements(entries, ", "), list(map(_rule, entries)) != ["setting"])

    def _lay_scenario(self, nodes: Sequence[Node]) -> Box:
        return self._braced(nodes, self._statements(nodes[_place(nodes, "{") + 1 : -1], " "), tall=True)

    # Worlds

    _lay_world = _lay_scenario
    _lay_initial = _lay_update = _lay_can = _lay_definition

    def _lay_pay(self, nodes: Sequence[Node]) -> Box:
        if len(nodes) == 2:
            return self._lay_definition(nodes)
        when = Box([Break(), self._row(nodes[2:])], indent=INDENT)
        return Box([self._lay_definition(nodes[:2]), when], group=True)

    # Examples

    _lay_example = _lay_agent = _lay_scenario

    def _lay_step(self, nodes: Sequence[Node]) -> Box:
        return self._run_on(nodes, 3)

    def _lay_outcome(self, nodes: Sequence[Node]) -> Box:
        return self._run_on(nodes, 2)

    def _lay_expectation(self, nodes: Sequence[Node]) -> Box:
        return Box([self._row(nodes[:2]), " ", self._chain(Tree("conjunction", list(nodes[2:])), INDENT)])

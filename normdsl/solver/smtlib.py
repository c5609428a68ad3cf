"""Terms and commands as SMT-LIB text. No other module writes or reads that syntax.

Questions go to Z3 as text because it parses text many times faster than its Python API builds terms.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping

from normdsl.solver.smt import Sort, Symbol, Term

_CLOSE = Term(")", (), "Bool")
_TOKEN = re.compile(r"[()]|[^\s()]+")
_PREDICATES = ("not", "and", "or", "=>", "=", "distinct", "<", "<=", ">", ">=", "is_int")


def write(term: Term) -> str:
    if not term.arguments:
        return term.head
    # A chain of cases can be nested deeper than Python may recurse.
    words, todo = [], [term]
    while todo:
        term = todo.pop()
        head, arguments = term.head, term.arguments
        if not arguments:
            words.append(head)
        elif head in _SPECIAL_FORMS:
            words.append(_SPECIAL_FORMS[head](*arguments))
        else:
            words.append("(" + head)
            todo.append(_CLOSE)
            todo += arguments[::-1]
    return " ".join(words).replace(" )", ")")


def _for_all(variables: Term, triggers: Term, claim: Term, weight: Term) -> str:
    annotated = f"(! {write(claim)} :pattern ({_spaced(triggers.arguments)}) :weight {write(weight)})"
    return f"(forall ({_sorted(variables.arguments)}) {annotated})"


def _at_most(bound: Term, *formulas: Term) -> str:
    return f"((_ at-most {write(bound)}) {_spaced(formulas)})"


_SPECIAL_FORMS: Mapping[str, Callable[..., str]] = {"forall": _for_all, "at-most": _at_most}


def _spaced(terms: Iterable[Term]) -> str:
    return " ".join(map(write, terms))


def _sorted(variables: Iterable[Term]) -> str:
    return " ".join([f"({variable.head} {variable.sort})" for variable in variables])


def declaration(symbol: Symbol, parameters: Iterable[Sort]) -> str:
    return f"(declare-fun {symbol.name} ({' '.join(parameters)}) {symbol.sort})"


def definition(name: str, sort: Sort, body: str, parameters: Iterable[Term] = ()) -> str:
    """`body` is a term that has been written already."""
    return f"(define-fun {name} ({_sorted(parameters)}) {sort} {body})"


def assertion(formula: Term) -> str:
    return f"(assert {write(formula)})"


def from_template(template: str, arguments: Mapping[str, Term], sort: Sort) -> Term:
    """The term that the table of functions gives for one, such as `(abs {x})`. Its numbers have one sort."""
    lists: list[list[Term]] = [[]]
    for token in _TOKEN.findall(template):
        if token == "(":
            lists.append([])
        elif token == ")":
            operator, *operands = lists.pop()
            lists[-1].append(
                Term(operator.head, tuple(operands), "Bool" if operator.head in _PREDICATES else sort)
            )
        else:
            lists[-1].append(arguments[token[1:-1]] if token.startswith("{") else Term(token, (), sort))
    return lists[0][0]

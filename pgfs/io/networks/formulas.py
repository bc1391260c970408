"""Formulas that combine utilities, turned into tables that add up.

Sums and constant factors keep the tables apart. Anything else needs one table over all their parents. The
formula is parsed and walked here, never run.
"""

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from pgfs.errors import FormatError
from pgfs.io import limits
from pgfs.io.networks.nodes import Utility
from pgfs.io.networks.syntax import excerpt

Terms = dict[str, Utility]
"""Tables that add up, each under the name of the node that it came from."""
_OPERATORS: dict[type, Any] = {ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power}
_FOLDS = {"_min": np.minimum, "_max": np.maximum}
_FUNCTIONS = {"_abs": np.abs, "_exp": np.exp, "_log": np.log, "_sqrt": np.sqrt}


class Formulas:
    """Evaluates the formulas of one file, in at most `most_cells` operations on cells."""

    def __init__(self, sizes: Mapping[str, int], most_cells: int) -> None:
        self._sizes, self._most_cells, self._cells = sizes, most_cells, 0

    def weighted_sum(self, parts: Sequence[Terms], weights: Sequence[float]) -> Terms:
        """The terms of a linear combination."""
        terms: Terms = {}
        for part, weight in zip(parts, weights, strict=True):
            for name, (parents, table) in part.items():
                self._spend(table.size)
                own = Utility(parents, np.asarray(weight * table))
                terms[name] = self._joined(np.add, terms[name], own) if name in terms else own
        return terms

    def evaluate(self, name: str, formula: str, values: Mapping[str, Terms]) -> Terms:
        """The terms of the node `name`, whose formula may name the nodes in `values`."""

        def walk(node: ast.expr) -> Terms:
            match node:
                case ast.Constant(value=int() | float() as number):
                    return {name: Utility((), np.array(float(number)))}
                case ast.Name(id=word) if word[1:] in values:
                    return values[word[1:]]
                case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                    return self.weighted_sum([walk(operand)], [-1 if isinstance(sign, ast.USub) else 1])
                case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as sign, right=right):
                    return self.weighted_sum(
                        [walk(left), walk(right)], [1, -1 if isinstance(sign, ast.Sub) else 1]
                    )
                case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
                    return self._apply(name, _OPERATORS[type(operator)], walk(left), walk(right))
                case ast.Call(func=ast.Name(id=word), args=[_, *_], keywords=[]) if word.lower() in _FOLDS:
                    fold = _FOLDS[word.lower()]
                    return reduce(lambda a, b: self._apply(name, fold, a, b), map(walk, node.args))
                case ast.Call(func=ast.Name(id=word), args=[only], keywords=[]) if word.lower() in _FUNCTIONS:
                    parents, table = self._single(walk(only))
                    self._spend(table.size)
                    return {name: Utility(parents, np.asarray(_FUNCTIONS[word.lower()](table)))}
            raise SyntaxError

        limits.check(len(formula), limits.FORMULA, f"characters in the formula of {name!r}")
        source = re.sub(r"(?<![\w.])(?=[^\W\d])", "_", " ".join(formula.split()))  # a node may be called "in"
        try:
            if not re.fullmatch(r"[\w\s.,()*/^+-]*", source):
                raise SyntaxError
            return walk(ast.parse(source.replace("^", "**"), mode="eval").body)
        except (SyntaxError, OverflowError, RecursionError, MemoryError):
            raise FormatError(
                f"pgfs cannot evaluate {excerpt(formula)}, the formula of {name!r}. It knows the node's "
                "parents, numbers, + - * / ^, Min, Max, Abs, Exp, Log and Sqrt."
            ) from None

    def _apply(self, name: str, operator: Any, left: Terms, right: Terms) -> Terms:
        if operator is np.multiply and _is_constant(left):
            left, right = right, left
        if operator in (np.multiply, np.divide) and _is_constant(right):
            return self.weighted_sum([left], [operator(1.0, self._single(right).table)])
        return {name: self._joined(operator, self._single(left), self._single(right))}

    def _single(self, terms: Terms) -> Utility:
        return reduce(lambda a, b: self._joined(np.add, a, b), terms.values(), Utility((), np.array(0.0)))

    def _joined(self, operator: Callable[..., Any], first: Utility, second: Utility) -> Utility:
        parents = tuple(dict.fromkeys([*first.parents, *second.parents]))
        limits.check(len(parents), limits.PARENTS, "variables in one formula of utilities")
        self._spend(math.prod(self._sizes[parent] for parent in parents))

        def aligned(utility: Utility) -> Any:
            order = [utility.parents.index(parent) for parent in parents if parent in utility.parents]
            shape = [self._sizes[parent] if parent in utility.parents else 1 for parent in parents]
            return utility.table.transpose(order).reshape(shape)

        return Utility(parents, np.asarray(operator(aligned(first), aligned(second))))

    def _spend(self, cells: int) -> None:
        self._cells += cells + 100  # a step costs about that much besides its cells
        limits.check(self._cells, self._most_cells, "cells in the tables that the utilities' formulas need")


def _is_constant(terms: Terms) -> bool:
    return not any(parents for parents, _ in terms.values())

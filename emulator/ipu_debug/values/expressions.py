"""The expression evaluator. It parses Python syntax, and never calls `eval`."""

from __future__ import annotations

import ast
import math
import operator
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from time import thread_time
from typing import Any, Protocol

import numpy as np

from ipu_debug.errors import DebugError
from ipu_debug.state_slice import MAX_ELEMENTS, StateSlice
from ipu_lang.diagnostics import did_you_mean, quoted

_MAX_LENGTH = 1000
_MAX_BITS = 256
_MAX_SECONDS = 1.0

COMPARISONS: Mapping[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPERATORS: Mapping[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: lambda x: ~(int(x) if isinstance(x, bool) else x),  # Python is dropping `~True`
}
_BITWISE = (ast.LShift, ast.RShift, ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert)


def _reducing(reduce: Callable[[Any], Any]) -> Callable[..., Any]:
    def of_all(first: Any, *more: Any) -> Any:
        return reduce(np.concatenate([np.ravel(x) for x in (first, *more)]) if more else first)

    return of_all


FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    **{name: _reducing(getattr(np, name)) for name in ("min", "max", "sum", "any", "all")},
    **{name: _reducing(getattr(np, name)) for name in ("argmin", "argmax")},
    "abs": abs,
    "len": len,
    "hex": hex,
    "bin": bin,
    "isnan": lambda values: np.isnan(values),
    "where": lambda truths: np.flatnonzero(truths),
}


class EvaluationScope(Protocol):
    def lookup(self, name: str) -> object | None:
        """What a name, dotted or not, stands for."""

    def views(self) -> Mapping[str, Callable[..., StateSlice]]:
        """Functions of one or two arguments that give state rather than numbers."""

    def names(self) -> list[str]: ...


@dataclass(frozen=True)
class Expression:
    text: str
    tree: ast.expr = field(compare=False, repr=False)

    def evaluate(self, scope: EvaluationScope) -> Any:
        """Return a `StateSlice`, a number, an array or text. Raises `DebugError`."""
        try:
            with np.errstate(all="ignore"):
                return _Evaluator(scope).visit(self.tree)
        except DebugError:
            raise
        except RecursionError:
            raise DebugError("the expression is nested too deeply") from None
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            cause = str(error).rpartition("() ")[2][:200]
            raise DebugError(f"cannot evaluate {quoted(self.text)}: {cause}") from None

    def check_names(self, scope: EvaluationScope) -> None:
        """Raises `DebugError` for one that is not defined, whatever the values are now."""
        nodes = [node for node in ast.walk(self.tree) if isinstance(node, ast.expr)]
        inner = {node.func for node in nodes if isinstance(node, ast.Call)}
        inner |= {node.value for node in nodes if isinstance(node, ast.Attribute)}
        for node in nodes:
            if node not in inner and dotted(node):
                _Evaluator(scope).visit(node)
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                _function(scope, node.func.id)

    def holds(self, scope: EvaluationScope) -> bool:
        return _truth(value_of(self.evaluate(scope)))

    def terms(self) -> Iterator[tuple[ast.expr, ast.cmpop, ast.expr]]:
        """Comparisons that all hold whenever the whole does."""
        nodes = [self.tree]
        for node in nodes:
            if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
                nodes += node.values
            elif isinstance(node, ast.Compare):
                sides = pairwise([node.left, *node.comparators])
                yield from ((a, op, b) for (a, b), op in zip(sides, node.ops, strict=True))


@lru_cache(maxsize=256)
def parse(text: str) -> Expression:
    """Raises `DebugError`."""
    text = text.strip()
    if text.startswith("{{") and text.endswith("}}"):
        text = text[2:-2].strip()
    if not text:
        raise DebugError("an expression is missing, such as `lr1 + 1` or `r_acc[0:4]`")
    if len(text) > _MAX_LENGTH:
        raise DebugError(f"an expression may have at most {_MAX_LENGTH} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            return Expression(text, ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else "it cannot be parsed"
        raise DebugError(f"{quoted(text)} is not an expression: {cause}") from None


def value_of(result: object) -> Any:
    """A result as plain data, with Python's own integers and truths."""
    value = result.read() if isinstance(result, StateSlice) else result
    return value.item() if isinstance(value, np.integer | np.bool_) else value


def dotted(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


class _Evaluator:
    def __init__(self, scope: EvaluationScope) -> None:
        self._scope, self._deadline = scope, thread_time() + _MAX_SECONDS

    def visit(self, node: ast.expr) -> Any:
        if thread_time() > self._deadline:
            raise DebugError(f"the expression takes more than {_MAX_SECONDS:g} s")
        match node:
            case ast.Constant(value=int() | float() | str() as constant):
                return _bounded(constant)
            case ast.Name() | ast.Attribute() if name := dotted(node):
                return self._named(name)
            case ast.Subscript(value=owner, slice=index):
                return self._subscript(owner, index)
            case ast.List(elts=items):
                return _vector([self._scalar(item) for item in items])
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return not _truth(self._value(operand))
            case ast.UnaryOp(op=unary, operand=operand):
                return _OPERATORS[type(unary)](self._operand(operand, unary))
            case ast.BinOp(left=left, op=binary, right=right) if type(binary) in _OPERATORS:
                return _arithmetic(binary, *(self._operand(side, binary) for side in (left, right)))
            case ast.BoolOp(op=connective, values=operands):
                for operand in operands[:-1]:
                    if _truth(value := self._value(operand)) == isinstance(connective, ast.Or):
                        return value
                return self._value(operands[-1])
            case ast.Compare(ops=ops) if all(type(op) in COMPARISONS for op in ops):
                return self._compare(node)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                return self.visit(body if _truth(self._value(test)) else otherwise)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._call(name, arguments)
        raise DebugError(f"{quoted(ast.unparse(node))} cannot be used in an expression")

    def _value(self, node: ast.expr) -> Any:
        return value_of(self.visit(node))

    def _number(self, node: ast.expr) -> Any:
        value = self._value(node)
        if isinstance(value, int | float | np.floating | np.ndarray):
            return value
        raise DebugError(f"{quoted(ast.unparse(node))} is not a number")

    def _operand(self, node: ast.expr, op: ast.AST) -> Any:
        value = self._number(node)
        if isinstance(op, _BITWISE) and np.asarray(value).dtype.kind == "f":
            text = quoted(ast.unparse(node))
            raise DebugError(f"{text} is floating-point, and a bitwise operator needs integers")
        return value

    def _scalar(self, node: ast.expr) -> Any:
        if isinstance(value := self._number(node), np.ndarray):
            raise DebugError(f"{quoted(ast.unparse(node))} is not a single number")
        return value

    def _named(self, name: str) -> object:
        if (found := self._scope.lookup(name)) is not None:
            return found
        if name in (known := self._scope.names()):
            raise DebugError(f"{quoted(name)} has no value here")
        remedy = did_you_mean(name, known)
        raise DebugError(f"{quoted(name)} is not defined" + (remedy and f"; {remedy}"))

    def _index(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Tuple):
            return tuple(map(self._index, node.elts))
        if isinstance(node, ast.Slice):
            ends = (node.lower, node.upper, node.step)
            return slice(*(end and operator.index(self._scalar(end)) for end in ends))
        index = self._value(node)
        if not isinstance(index, int | str):
            raise DebugError(f"the index {quoted(ast.unparse(node))} is not an integer or a slice")
        return index if isinstance(index, str) else int(index)

    def _subscript(self, node: ast.expr, index_node: ast.expr) -> object:
        owner, index = self.visit(node), self._index(index_node)
        if not isinstance(owner, StateSlice | np.ndarray | list | tuple | dict):
            name, arrays = dotted(node), self._scope.lookup("data")
            if isinstance(arrays, dict) and name in arrays:
                raise TypeError(f'`{name}` is a template variable; the array is `data["{name}"]`')
            raise TypeError("only vectors, memory and arrays have elements")
        if isinstance(owner, dict) and index not in owner:
            keys = ", ".join(map(str, owner))
            raise LookupError(f"there is no entry {quoted(str(index))}; there are {keys or 'none'}")
        return owner[index]

    def _compare(self, node: ast.Compare) -> Any:
        result: Any = True
        left = self._value(node.left)
        for op, comparator in zip(node.ops, node.comparators, strict=True):
            right = self._value(comparator)
            _check_size(result, left, right)
            result, left = result & COMPARISONS[type(op)](left, right), right
        return result

    def _call(self, name: str, arguments: list[ast.expr]) -> object:
        function = _function(self._scope, name)
        if name not in FUNCTIONS:
            if len(arguments) not in (1, 2):  # Python's own message would count `self`
                raise TypeError(f"`{name}` takes 1 or 2 arguments")
            return function(*map(self.visit, arguments))
        return function(*map(self._number, arguments))


def _function(scope: EvaluationScope, name: str) -> Callable[..., Any]:
    functions = {**scope.views(), **FUNCTIONS}
    if name not in functions:
        raise DebugError(f"there is no function {quoted(name)}; there are {', '.join(functions)}")
    return functions[name]


def _vector(numbers: list[Any]) -> Any:
    vector = np.array(numbers)
    if vector.dtype == object:  # of Python's integers, whose growth nothing would bound
        raise DebugError("an element of a list may have at most 64 bits")
    return vector


def _arithmetic(op: ast.operator, a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        grows = isinstance(op, ast.LShift) or (isinstance(op, ast.Pow) and abs(a) > 1)
        if grows and b > _MAX_BITS:
            raise _too_large()
    _check_size(a, b)
    result = _OPERATORS[type(op)](a, b)
    if isinstance(result, complex):
        raise ValueError("the result is not a real number")
    return _bounded(result)


def _bounded(value: object) -> object:
    if isinstance(value, int) and value.bit_length() > _MAX_BITS:
        raise _too_large()
    return value


def _too_large() -> DebugError:
    return DebugError(f"a number may have at most {_MAX_BITS} bits")


def _check_size(*operands: object) -> None:
    shapes = [operand.shape for operand in operands if isinstance(operand, np.ndarray)]
    try:
        size = math.prod(np.broadcast_shapes(*shapes))
    except ValueError:
        sizes = (" x ".join(map(str, shape)) for shape in shapes)
        raise ValueError(f"the operands have {' and '.join(sizes)} elements") from None
    if size > MAX_ELEMENTS:
        raise DebugError(f"a result may have at most {MAX_ELEMENTS} elements")


def _truth(value: object) -> bool:
    if isinstance(value, np.ndarray):
        raise DebugError("a vector is neither true nor false; use `any(...)` or `all(...)`")
    return bool(value)

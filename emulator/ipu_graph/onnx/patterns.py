"""Rewrite rules that turn what exporters spell out back into one operator."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import onnx_ir as ir
from onnxscript.rewriter import pattern
from onnxscript.rewriter.rules.common import no_op_cast_rule

DOMAIN = "ipu"
REPLACED_NODES = "replaced_nodes"
_POSITION = "ipu.position"
Pattern = Callable[..., Any]


def rewrite_patterns(model: ir.Model) -> None:
    for index, node in enumerate(model.graph):
        node.meta[_POSITION] = index
    present = {node.op_type for node in model.graph}
    pattern.RewriteRuleSet([no_op_cast_rule]).apply_to_model(model)
    for key, rules in _RULES.items():
        if key in present:
            pattern.RewriteRuleSet(list(rules()), commute=True).apply_to_model(model)


def names_of(node: ir.Node) -> list[str]:
    """Name the nodes of the file that a node stands for."""
    names = node.attributes.get(REPLACED_NODES)
    return list(names.as_strings()) if names else [str(node.name)]


def _rule(
    target: Pattern, op_type: str, check: Pattern = lambda **_: True, **attributes: Any
) -> Any:
    """Replace a pattern over `x`, and perhaps `epsilon`, by one node of ours."""
    matched: list[str] = []

    def condition(context: Any, **bindings: Any) -> bool:
        matched[:] = (
            name for node in sorted(context.nodes, key=_position) for name in names_of(node)
        )
        return bool(check(**bindings))

    def replacement(op: Any, x: Any, epsilon: Any = None, **_: Any) -> Any:
        operands = [x] if epsilon is None else [x, epsilon]
        return getattr(op, op_type)(
            *operands, _domain=DOMAIN, **{REPLACED_NODES: list(matched)}, **attributes
        )

    return pattern.RewriteRule(target, replacement, condition)


def _position(node: ir.Node) -> int:
    return int(node.meta.get(_POSITION, 0))


def _about(number: float) -> Any:
    return pattern.Constant(number, rel_tol=1e-5)


def _gelu() -> Iterator[Any]:
    def twice_the_gate(op: Any, x: Any) -> Any:
        scaled = pattern.OrValue(
            [op.Div(x, _about(math.sqrt(2))), op.Mul(x, _about(math.sqrt(0.5)))]
        )
        return op.Add(op.Erf(scaled), _about(1))

    yield _rule(lambda op, x: op.Mul(op.Mul(x, twice_the_gate(op, x)), _about(0.5)), "Gelu")
    yield _rule(lambda op, x: op.Mul(op.Mul(x, _about(0.5)), twice_the_gate(op, x)), "Gelu")
    yield _rule(lambda op, x: op.Mul(x, op.Mul(twice_the_gate(op, x), _about(0.5))), "Gelu")


def _swish() -> Iterator[Any]:
    yield _rule(lambda op, x: op.Mul(x, op.Sigmoid(x)), "Silu")


def _safe_softmax() -> Iterator[Any]:
    """PyTorch turns the NaNs of a wholly masked row into zeros, as our softmax does in fp32."""

    def is_softmax(x: ir.Value, zero: ir.Value) -> bool:
        producer, fill = x.producer(), ir.convenience.get_const_tensor(zero)
        is_zero = fill is not None and fill.numpy().tolist() in (0, [0])
        return is_zero and producer is not None and producer.op_type == "Softmax"

    yield _rule(lambda op, x, zero: op.Where(op.IsNaN(x), zero, x), "Identity", is_softmax)


def _normalisations() -> Iterator[Any]:
    def mean(op: Any, x: Any, name: str) -> Any:
        return op.ReduceMean(x, _allow_other_inputs=True, _outputs=[name])

    def forms(centre: Callable[[Any, Any], Any]) -> Iterator[Pattern]:
        for square in (lambda op, y: op.Pow(y, _about(2)), lambda op, y: op.Mul(y, y)):
            for divide in _DIVISIONS:
                yield partial(normalised, centre, square, divide)

    def normalised(
        centre: Pattern, square: Pattern, divide: Pattern, op: Any, x: Any, epsilon: Any
    ) -> Any:
        y = centre(op, x)
        return divide(op, y, op.Sqrt(op.Add(mean(op, square(op, y), "variance"), epsilon)))

    for form in forms(lambda op, x: op.Sub(x, mean(op, x, "mean"))):
        yield _rule(form, "Normalise", _is_over_last_axis, centred=1)
    for form in forms(lambda op, x: x):
        yield _rule(form, "Normalise", _is_over_last_axis, centred=0)


_DIVISIONS: tuple[Pattern, ...] = (
    lambda op, y, deviation: op.Div(y, deviation),
    lambda op, y, deviation: op.Mul(y, op.Reciprocal(deviation)),
    lambda op, y, deviation: op.Mul(y, op.Div(_about(1), deviation)),
)


def _is_over_last_axis(x: ir.Value, epsilon: ir.Value, **means: ir.Value) -> bool:
    number = ir.convenience.get_const_tensor(epsilon)
    if number is None or number.size != 1 or not number.numpy().item() >= 0:
        return False
    last = ([-1], [len(x.shape) - 1] if x.shape else None)
    return all(_kept_axes(mean) in last[: 1 + bool(x.shape)] for mean in means.values())


def _kept_axes(mean: ir.Value) -> list[int] | None:
    """Give the axes of a reduction that keeps its dimensions."""
    node = mean.producer()
    if node is None or not node.attributes.get_int("keepdims", 1):
        return None
    if len(node.inputs) > 1 and node.inputs[1]:
        axes = ir.convenience.get_const_tensor(node.inputs[1])
        return None if axes is None else list(axes.numpy().tolist())
    return list(node.attributes.get_ints("axes", ()))


_RULES = {"Erf": _gelu, "Sigmoid": _swish, "IsNaN": _safe_softmax, "Sqrt": _normalisations}
"""By an operator without which they cannot match."""

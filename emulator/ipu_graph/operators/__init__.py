"""The operators of a graph. `Op.step(x)` records one in a body; `Op()(x)` runs it at once."""

from ipu_graph.ir.handle import Handle
from ipu_graph.operators import arithmetic
from ipu_graph.operators.base import Operator, param, tunable
from ipu_graph.operators.copy import Copy
from ipu_graph.operators.elementwise import (
    AXPY,
    GELU,
    ElementwiseAdd,
    ElementwiseMul,
    ElementwiseSub,
    ReLU,
    Sigmoid,
    SiLU,
    Tanh,
)
from ipu_graph.operators.products import GEMM, GEMV
from ipu_graph.operators.rows import ReduceSum, RMSNorm, Softmax

__all__ = [
    "AXPY",
    "GELU",
    "GEMM",
    "GEMV",
    "Copy",
    "ElementwiseAdd",
    "ElementwiseMul",
    "ElementwiseSub",
    "Operator",
    "RMSNorm",
    "ReLU",
    "ReduceSum",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Tanh",
    "param",
    "tunable",
]

Handle.arithmetic = arithmetic.arithmetic

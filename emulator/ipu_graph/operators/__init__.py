"""The operators of a graph. `Op.step(x)` records one in a body; `Op()(x)` runs it at once."""

from ipu_graph.ir.handle import Handle
from ipu_graph.operators import arithmetic
from ipu_graph.operators.base import Operator, param, tunable
from ipu_graph.operators.convolution import AveragePool, Conv, Conv2d, MaxPool
from ipu_graph.operators.copy import Copy
from ipu_graph.operators.elementwise import (
    AXPY,
    GELU,
    ElementwiseAdd,
    ElementwiseDiv,
    ElementwiseMul,
    ElementwiseSub,
    Maximum,
    Minimum,
    ReLU,
    Sigmoid,
    SiLU,
    Tanh,
)
from ipu_graph.operators.functions import (
    Abs,
    Activation,
    Clip,
    Exp,
    HardSigmoid,
    LeakyReLU,
    MultiplyAdd,
    Rotary,
    Sqrt,
    Where,
)
from ipu_graph.operators.products import GEMM, GEMV, MatMul
from ipu_graph.operators.rows import LayerNorm, ReduceMax, ReduceMean, ReduceSum, RMSNorm, Softmax
from ipu_graph.operators.selection import Concatenate, Embedding, Pad

__all__ = [
    "AXPY",
    "GELU",
    "GEMM",
    "GEMV",
    "Abs",
    "Activation",
    "AveragePool",
    "Clip",
    "Concatenate",
    "Conv",
    "Conv2d",
    "Copy",
    "ElementwiseAdd",
    "ElementwiseDiv",
    "ElementwiseMul",
    "ElementwiseSub",
    "Embedding",
    "Exp",
    "HardSigmoid",
    "LayerNorm",
    "LeakyReLU",
    "MatMul",
    "MaxPool",
    "Maximum",
    "Minimum",
    "MultiplyAdd",
    "Operator",
    "Pad",
    "RMSNorm",
    "ReLU",
    "ReduceMax",
    "ReduceMean",
    "ReduceSum",
    "Rotary",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Sqrt",
    "Tanh",
    "Where",
    "param",
    "tunable",
]

Handle.arithmetic = arithmetic.arithmetic

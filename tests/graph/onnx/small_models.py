"""Models written in ONNX's text format, with seeded weights."""

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def parsed(text, opset=17, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]>\n{text}')
    for name, array in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def reference(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


def perceptron():
    return parsed(
        """net (float[N, 20] x) => (float[N, 10] y) {
            [hidden] h = Gemm <transB = 1> (x, w1, b1)
            [relu] r = Relu(h)
            [out] o = MatMul(r, w2)
            [squash] y = Softmax(o)
        }""",
        w1=normal(150, 20) / 4,
        b1=normal(150),
        w2=normal(150, 10) / 12,
    )


def convolutional():
    return parsed(
        """net (float[1, 3, 12, 12] x) => (float[1, 6] y) {
            c = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, w1)
            n = BatchNormalization(c, scale, shift, mean, variance)
            r = HardSwish(n)
            d = Conv <pads = [1, 1, 1, 1], group = 8> (r, w2)
            s = Add(d, r)
            p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (s)
            g = GlobalAveragePool(p)
            f = Flatten(g)
            y = Gemm(f, w3)
        }""",
        w1=normal(8, 3, 3, 3) / 5,
        w2=normal(8, 1, 3, 3) / 3,
        w3=normal(8, 6),
        variance=normal(8) ** 2 + 1,
        **{name: normal(8, seed=i) for i, name in enumerate(("scale", "shift", "mean"))},
    )


def encoder():
    """Attention with a mask, then LayerNorm and GELU as old exporters spell them."""
    return parsed(
        """net (int64[1, T] ids, int64[1, T] mask) => (float[1, T, 16] y) {
            x = Gather(table, ids)
            q = MatMul(x, wq)
            k = Transpose <perm = [0, 2, 1]> (x)
            scores = MatMul(q, k)
            kept = Cast <to = 1> (mask)
            dropped = Sub(one, kept)
            penalty = Mul(dropped, lowest)
            masked = Add(scores, penalty)
            shares = Softmax <axis = 2> (masked)
            mixed = MatMul(shares, x)
            mean = ReduceMean <axes = [-1]> (mixed)
            centred = Sub(mixed, mean)
            squares = Pow(centred, two)
            variance = ReduceMean <axes = [-1]> (squares)
            padded = Add(variance, epsilon)
            deviation = Sqrt(padded)
            n = Div(centred, deviation)
            scaled = Div(n, root)
            erf = Erf(scaled)
            raised = Add(erf, one)
            product = Mul(n, raised)
            y = Mul(product, half)
        }""",
        opset=11,
        table=normal(30, 16),
        wq=normal(16, 16) / 16,
        one=np.float32(1),
        two=np.float32(2),
        half=np.float32(0.5),
        root=np.float32(2**0.5),
        epsilon=np.float32(1e-5),
        lowest=np.float32(-3.4e38),
    )

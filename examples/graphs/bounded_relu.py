"""One image for every length: a bound that each call supplies, and that is checked first."""

import numpy as np

from ipu_graph import Graph, Scratchpad
from ipu_graph.operators import AXPY, ReLU
from ipu_graph.verify import compare


class BoundedRelu(Graph):
    def body(self, x, *, n: Scratchpad[np.int32]):
        return ReLU.step(x[:n])


class BoundedReluAxpy(Graph):
    def body(self, x, y, *, n: Scratchpad[np.int32]):
        return AXPY.step(ReLU.step(x[:n]), y[:n], scalar_factor=2.0)


def call_at_three_lengths(graph, **arrays):
    compiled = graph.compile(**{name: array.shape for name, array in arrays.items()})
    tolerance = compiled.recording.steps[-1].op.resolved().tolerance()
    for n in (16, 128, 256):
        result = graph(*arrays.values(), n=n)  # always 256 long, of which this call wrote n
        verdict = compare(result[:n], graph.reference(*arrays.values(), n=n), tolerance)
        assert verdict, verdict.detail
        print(f"{type(graph).__name__}, n={n}: {verdict.detail}")
    print(f"images: {len(graph.versions)}, steps: {len(compiled.recording.steps)}")


def main():
    x, y = np.random.default_rng(0).standard_normal((2, 256), np.float32)
    relu = BoundedRelu()
    call_at_three_lengths(relu, x=x)
    try:
        relu(x, n=300)
    except IndexError as error:
        print(error)
    call_at_three_lengths(BoundedReluAxpy(), x=x, y=y)


if __name__ == "__main__":
    main()

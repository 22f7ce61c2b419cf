"""Writes seeded inputs for the cases in ipu.toml, and the results that NumPy gives for them."""

import sys
from pathlib import Path

import numpy as np

SHAPES = (10, 128), (64, 128)


def int8(rng):
    inputs, weights = (rng.integers(-128, 128, shape, np.int8) for shape in SHAPES)
    return inputs, weights, inputs.astype(np.int32) @ weights.T.astype(np.int32)


def fp8(rng):
    # Quarters up to 7/4: both FP8 formats hold these exactly, and binary32 their sums.
    inputs, weights = (rng.integers(-7, 8, shape).astype(np.float32) / 4 for shape in SHAPES)
    return inputs, weights, inputs @ weights.T


def main(folder):
    folder.mkdir(exist_ok=True)
    for make in (int8, fp8):
        inputs, weights, outputs = make(np.random.default_rng(0))
        by_input = np.pad(weights.T, ((0, 0), (0, 64)))  # a row of 128 lanes for each input
        for name, array in (("inputs", inputs), ("weights", by_input), ("outputs", outputs)):
            np.save(folder / f"{make.__name__}_{name}.npy", array)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "data")

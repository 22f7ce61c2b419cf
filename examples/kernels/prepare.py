"""Writes seeded inputs for the cases in ipu.toml, and the results that NumPy gives for them."""

import sys
from pathlib import Path

import numpy as np

SHAPES = (1024, 128), (128, 128)


def matmul_int8(rng):
    a, b = (rng.integers(-128, 128, shape, np.int8) for shape in SHAPES)
    return {"a": a, "b": b, "c": a.astype(np.int32) @ b.astype(np.int32)}


def matmul_fp8(rng):
    def value(codes):  # E4M3, for normal numbers
        magnitude = (1 + (codes & 7) / 8) * 2.0 ** ((codes >> 3 & 15).astype(int) - 7)
        return np.where(codes & 0x80, -magnitude, magnitude)

    a, b = (
        rng.integers(0x20, 0x48, shape, np.uint8) | rng.integers(0, 2, shape, np.uint8) << 7
        for shape in SHAPES
    )
    return {"a": a, "b": b, "c": (value(a) @ value(b)).astype(np.float32)}


def matmul_fp32(rng):
    a, b = (rng.standard_normal(shape, np.float32) for shape in SHAPES)
    return {"a": a, "b": b, "c": (a.astype(float) @ b.astype(float)).astype(np.float32)}


def matmul_nx8(rng):
    # Four significant bits times a power of two per row: the format holds these, and binary32
    # their sums, exactly.
    a, b = (
        rng.integers(-15, 16, shape) * 2.0 ** rng.integers(-4, 0, (shape[0], 1)) for shape in SHAPES
    )
    return {"a": a.astype(np.float32), "b": b.astype(np.float32), "c": (a @ b).astype(np.float32)}


def conv(rng, lines=4096):
    weights = rng.integers(-3, 4, (3, 3), np.int8)
    image = rng.integers(-20, 21, (lines + 2, 128), np.int8)
    arrays = convolved(weights, image)
    return arrays | {"out": arrays["out"].clip(0, 127).astype(np.int8)}


def conv_nx8(rng, lines=4096):
    weights = rng.integers(-3, 4, (3, 3)).astype(np.float32)
    image = rng.integers(-15, 16, (lines + 2, 128)) * 2.0 ** rng.integers(-4, 0, (lines + 2, 1))
    arrays = convolved(weights, image.astype(np.float32))
    out = arrays["out"].clip(0).astype(np.float32)
    return arrays | {"weights": np.pad(weights.ravel(), (0, 119)), "out": out}


def convolved(weights, image, width=60):
    image[[0, -1]] = 0
    lines, is_pixel = len(image) - 2, np.arange(64) < width
    pixels = np.where(is_pixel, image.reshape(-1, 2, 64), 0).astype(float)
    padded = np.pad(pixels, ((0, 0), (0, 0), (1, 1)))
    taps = (weights[y, x] * padded[y : y + lines, :, x : x + 64] for y, x in np.ndindex(3, 3))
    mask = np.packbits(np.tile(is_pixel, 2), bitorder="little")
    return {"weights": weights, "mask": mask, "image": image, "out": sum(taps).reshape(-1, 128)}


def softmax(rng):
    x = 3 * rng.standard_normal((2048, 128), np.float32)
    powers = np.exp(x.astype(float) - x.max(axis=1, keepdims=True))
    y = powers / powers.sum(axis=1, keepdims=True)
    return {"log2_e": np.float32([np.log2(np.e)]), "x": x, "y": y.astype(np.float32)}


def maxpool(rng, height=40, width=56):
    x = rng.standard_normal((height, width, 128), np.float32)
    return {"x": x, "y": x.reshape(height // 2, 2, width // 2, 2, 128).max(axis=(1, 3))}


def layernorm(rng, epsilon=1e-5):
    x = 1 + 3 * rng.standard_normal((128, 128), np.float32)
    gamma, beta = rng.standard_normal((2, 128), np.float32)
    centred = x - x.mean(axis=1, keepdims=True, dtype=float)
    y = centred / np.sqrt(centred.var(axis=1, keepdims=True) + epsilon) * gamma + beta
    epsilons = np.full(128, epsilon, np.float32)
    return {"gamma": gamma, "beta": beta, "epsilon": epsilons, "x": x, "y": y.astype(np.float32)}


def main(folder):
    folder.mkdir(exist_ok=True)
    matmuls = matmul_int8, matmul_fp8, matmul_fp32, matmul_nx8
    for make in (*matmuls, conv, conv_nx8, softmax, maxpool, layernorm):
        for name, array in make(np.random.default_rng(0)).items():
            np.save(folder / f"{make.__name__}_{name}.npy", array)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "data")

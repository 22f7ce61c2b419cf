"""Inputs and results that any kernel of the family may name."""

import numpy as np


def matrix(plan):
    """Small integers, so that NX8 holds them and their squares exactly."""
    return np.random.default_rng(1).integers(-3, 4, plan.shapes["x"])


def inputs(plan, rng):
    return {"x": matrix(plan)}


def row_sums(plan):
    return matrix(plan).sum(axis=1)


def column_sums_of_squares(plan):
    return np.square(matrix(plan)).sum(axis=0)

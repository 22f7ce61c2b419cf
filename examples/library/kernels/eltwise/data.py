"""Inputs and results that any kernel of the family may name."""

import numpy as np


def ramp(plan):
    """Small integers, which every format of these kernels holds exactly."""
    count = np.prod(plan.shapes["x"])
    return (np.arange(count) % 17 - 8).reshape(plan.shapes["x"])


def inputs(plan, rng):
    return {"x": ramp(plan)}


def scaled(plan):
    return ramp(plan) * plan.params["factor"]

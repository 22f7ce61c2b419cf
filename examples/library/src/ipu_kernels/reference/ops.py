"""The goldens that `[golden] op` can name."""

import torch


def add(a, b, **params):
    return {"y": torch.add(a, b)}

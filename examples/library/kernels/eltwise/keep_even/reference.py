import torch


def reference(x, rows):
    return {"y": x * (torch.arange(x.shape[-1]) % 2 == 0)}

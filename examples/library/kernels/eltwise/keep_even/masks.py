import numpy as np
from ipu_kernels.pack import mask_row

from ipu_isa.geometry import LANES


def even_lanes(plan):
    return mask_row(np.arange(LANES) % 2 == 0, plan)

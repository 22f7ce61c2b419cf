"""Tiles and graphs. A tile is an emulated core, and every step is a kernel that runs there.

PYTEST_DONT_REWRITE: pytest would warn that the debugger has imported this before it.
"""

from ipu_graph import lax, operators, verify
from ipu_graph.compiler.image import Image
from ipu_graph.errors import CompileError, TileFault
from ipu_graph.frontend.compiled import CompiledGraph
from ipu_graph.frontend.custom_primitive import declare_ipu_tile_primitive
from ipu_graph.frontend.graph import Graph, jit
from ipu_graph.frontend.tile_api import (
    tile_constant_replicated,
    tile_constant_sharded,
    tile_data_barrier,
    tile_gather,
    tile_map,
    tile_put_replicated,
    tile_put_sharded,
)
from ipu_graph.ir.device import IpuDevice
from ipu_graph.ir.handle import Handle, weight
from ipu_graph.ir.per_call_values import Scratchpad, clamp
from ipu_graph.ir.recording import Recording, scope
from ipu_graph.ir.sharded import TileShardedArray
from ipu_graph.lowering.placement import state
from ipu_graph.operators.base import Operator, param, tunable
from ipu_graph.runtime.profiling import Profile, profile
from ipu_graph.shapes import ShapedArray

__all__ = [
    "CompileError",
    "CompiledGraph",
    "Graph",
    "Handle",
    "Image",
    "IpuDevice",
    "Operator",
    "Profile",
    "Recording",
    "Scratchpad",
    "ShapedArray",
    "TileFault",
    "TileShardedArray",
    "clamp",
    "declare_ipu_tile_primitive",
    "jit",
    "lax",
    "operators",
    "param",
    "profile",
    "scope",
    "state",
    "tile_constant_replicated",
    "tile_constant_sharded",
    "tile_data_barrier",
    "tile_gather",
    "tile_map",
    "tile_put_replicated",
    "tile_put_sharded",
    "tunable",
    "verify",
    "weight",
]

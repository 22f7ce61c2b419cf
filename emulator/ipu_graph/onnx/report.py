"""`Report`: the cycles and the error of a model's last run by layer, as text, JSON or HTML."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ipu_graph.ir.device import IpuDevice
from ipu_graph.runtime.layers import Layer, decibels, layer_table
from ipu_graph.runtime.profiling import Profile
from ipu_lang.diagnostics import counted


@dataclass(frozen=True)
class Report:
    name: str
    format: str
    tiles: int
    total_cycles: int
    """The latest clock, with the estimated time to move data."""
    layers: tuple[Layer, ...]
    nodes: Mapping[str, tuple[str, ...]]
    """By the name of a layer, the ONNX nodes that it stands for."""
    built_in: Report | None = None
    """The same run without the user's kernels."""
    files: Mapping[str, str] = field(default_factory=dict)
    """By the name of a layer, its longest kernel among those that `emit` wrote."""

    @classmethod
    def of(
        cls, name: str, device: IpuDevice, profile: Profile, nodes: Mapping[str, tuple[str, ...]]
    ) -> Report:
        layers = tuple(profile.layers)
        return cls(name, str(device.format), device.num_tiles, profile.total_cycles, layers, nodes)

    def against(self, built_in: Report) -> Report:
        return replace(self, built_in=built_in)

    @property
    def cycles(self) -> int:
        """Those that cores executed."""
        return sum(layer.cycles for layer in self.layers)

    @property
    def floor(self) -> int:
        return sum(layer.floor for layer in self.layers)

    @property
    def bytes_moved(self) -> int:
        return sum(layer.bytes_moved for layer in self.layers)

    @property
    def generic(self) -> list[str]:
        """The functions that the activation `generic` computed."""
        return sorted({function for layer in self.layers for function in layer.generic})

    def gain(self, layer: Layer) -> int | None:
        """Count the cycles that the user's kernels save in a layer, where it has a counterpart."""
        others = self.built_in.layers if self.built_in else ()
        same = (other for other in others if other.name == layer.name)
        return next((other.cycles - layer.cycles for other in same), None)

    def summary(self) -> list[tuple[str, str]]:
        ratio = (
            f", {self.cycles / self.floor:.2f} times the floor of {self.floor:,}"
            if self.floor
            else ""
        )
        moving = f"an estimate for moving {self.bytes_moved:,} bytes"
        lines = [
            ("model", f"{self.name}, in {self.format} on {counted(self.tiles, 'tile')}"),
            ("cycles", f"{self.cycles:,}{ratio}"),
            ("elapsed", f"{self.total_cycles:,} cycles, with {moving}"),
        ]
        if self.generic:
            lines.append(("generic", ", ".join(self.generic)))
        if last := next((layer for layer in reversed(self.layers) if layer.snr is not None), None):
            lines.append(("last layer", f"{decibels(last.snr)} against float"))
        if self.built_in:
            saved = self.built_in.cycles - self.cycles
            effect = f"save {saved:,} cycles" if saved >= 0 else f"cost {-saved:,} cycles more"
            lines.append(
                ("your kernels", f"{effect}; the built-in ones take {self.built_in.cycles:,}")
            )
        return lines

    def __str__(self) -> str:
        summary = (f"{name:<13}{text}" for name, text in self.summary())
        return "\n".join([layer_table(self.layers), "", *summary])

    def as_json(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "tiles": self.tiles,
            "cycles": self.cycles,
            "floor": self.floor,
            "bytes_moved": self.bytes_moved,
            "total_cycles": self.total_cycles,
            "generic": self.generic,
            "built_in_cycles": self.built_in and self.built_in.cycles,
            "layers": [self._layer_as_json(layer) for layer in self.layers],
        }

    def as_html(self) -> str:
        """One page, which runs no script and fetches nothing."""
        from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

        loader = ChoiceLoader([PackageLoader("ipu_graph.onnx"), PackageLoader("ipu_emu.profiling")])
        environment = Environment(
            loader=loader,
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"grouped": "{:,}".format, "decibels": decibels}
        finite = [
            x for layer in self.layers for x in (layer.snr, layer.own_snr) if _finite(x) is not None
        ]
        return environment.get_template("model.html").render(
            report=self, ratios=finite, finite=_finite
        )

    def _layer_as_json(self, layer: Layer) -> dict[str, Any]:
        measured = {
            "snr": _finite(layer.snr),
            "own_snr": _finite(layer.own_snr),
            "saturations": layer.saturations,
        }
        return {
            "name": layer.name,
            "nodes": list(self.nodes.get(layer.name, ())),
            "operators": list(layer.steps),
            "kernel": layer.kernels[0] if layer.kernels else None,
            "kernels": list(layer.kernels),
            "cycles": layer.cycles,
            "floor": layer.floor,
            "useful_lanes": layer.useful_lanes,
            "bytes_moved": layer.bytes_moved,
            "critical_cycles": layer.critical_cycles,
            "format": layer.format,
            "generic": list(layer.generic),
            **(measured if layer.snr is not None else {}),
            **({"gain": self.gain(layer)} if self.built_in else {}),
            **({"file": self.files[layer.name]} if layer.name in self.files else {}),
        }


def _finite(snr: float | None) -> float | None:
    """JSON has no infinity, so an exact result has no ratio."""
    return snr if snr is not None and math.isfinite(snr) else None

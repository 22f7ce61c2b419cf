"""Writing each distinct launch of a run as a kernel with a case, in a folder for each layer."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from ipu_emu import nx8
from ipu_emu.cases.data_files import write_file
from ipu_emu.core.machine import Machine
from ipu_emu.core.stops import Stop
from ipu_graph.runtime.debug_hooks import Shard, TileRun
from ipu_graph.shapes import Array, lines_in
from ipu_lang.files import write_whole
from ipu_lang.output_guard import OutputError

_LONGEST_NAME = 60


@dataclass
class _Layer:
    folder: Path
    programs: dict[Hashable, str] = field(default_factory=dict)
    cases: dict[Hashable, dict[str, Any]] = field(default_factory=dict)
    cycles: Counter[str] = field(default_factory=Counter)


class KernelWriter:
    """An interceptor. Launches are distinct if their kernels or their CRs are."""

    def __init__(self, folder: Path, row_bytes: int) -> None:
        self._folder, self._row_bytes = folder, row_bytes
        self._layers: dict[str, _Layer] = {}

    def __call__(self, runs: Sequence[TileRun]) -> list[Stop]:
        return [self._run(run) for run in runs]

    @property
    def files(self) -> dict[str, Path]:
        """By the name of a layer, the kernel in which it spends the most cycles."""
        layers = self._layers.items()
        return {name: own.folder / own.cycles.most_common(1)[0][0] for name, own in layers}

    def _run(self, run: TileRun) -> Stop:
        machine, layer, size = run.machine, self._layer(run.layer or run.step), self._row_bytes
        program, key = _program(layer, run), (machine.words, tuple(machine.cr))
        if key in layer.cases:
            stop = machine.run(run.max_cycles)
        else:
            case = layer.cases[key] = _set_up(run, program, f"launch{len(layer.cases) + 1}")
            operands = {name: shard for name, shard in run.operands.items() if not shard.is_alias}
            save = partial(_data, layer.folder, case, machine, size)
            for name, rows, format in _inputs(operands, size):
                case["load"].append(save(name, rows, format))
            stop = machine.run(run.max_cycles)
            case["expect"] = [
                save(name, _rows(shard, size), shard.format, "out")
                for name, shard in operands.items()
                if shard.is_output
            ]
            project = {"isa": machine.revision.name, "case": list(layer.cases.values())}
            write_whole(layer.folder / "ipu.toml", tomli_w.dumps(project))
        layer.cycles[program] += machine.cycles
        return stop

    def _layer(self, name: str) -> _Layer:
        if name not in self._layers:
            folder = self._folder / f"{len(self._layers) + 1:03}-{_file_name(name)}"
            folder.mkdir(parents=True)
            self._layers[name] = _Layer(folder)
        return self._layers[name]


def check_is_empty(folder: Path) -> None:
    """Refuse a folder that holds anything, as the user may have edited the kernels there."""
    if folder.exists() and any(folder.iterdir()):
        raise OutputError(folder, "is not empty; remove it, or name another folder")


def _program(layer: _Layer, run: TileRun) -> str:
    """Write the source as it was rendered, before the optimizer."""
    machine = run.machine
    if machine.words not in layer.programs:
        assert machine.program and machine.program.listing
        listing = machine.program.listing.unoptimized or machine.program.listing
        name = f"{len(layer.programs) + 1}-{_file_name(run.kernel)}.asm"
        write_whole(layer.folder / name, re.sub(r"\n\s*\n", "\n", listing.expansion.text).lstrip())
        layer.programs[machine.words] = name
    return layer.programs[machine.words]


def _set_up(run: TileRun, program: str, name: str) -> dict[str, Any]:
    machine = run.machine
    assert machine.program and machine.program.listing
    free = (index for index in range(len(machine.cr)) if index not in machine.revision.fixed_crs)
    return {
        "name": name,
        "program": program,
        "mode": machine.mode.name,
        "optimize": machine.program.listing.unoptimized is not None,
        "max_cycles": run.max_cycles,
        "options": dict(machine.setup.options),
        "cr": {str(index): hex(machine.cr[index]) for index in free},
        "load": [],
    }


def _inputs(operands: Mapping[str, Shard], row_bytes: int) -> list[tuple[str, range, str | None]]:
    """Give the name, the rows and the format of each. Masks lie between the named operands."""
    inputs, end = list[tuple[str, range, str | None]](), 0
    for name, shard in sorted(operands.items(), key=lambda item: item[1].address):
        rows = _rows(shard, row_bytes)
        if rows.start > end:
            inputs.append((f"masks{end}", range(end, rows.start), None))
        if shard.is_input:
            inputs.append((name, rows, shard.format))
        end = rows.stop
    return inputs


def _data(
    folder: Path,
    case: dict[str, Any],
    machine: Machine,
    row_bytes: int,
    name: str,
    rows: range,
    format: str | None,
    suffix: str = "in",
) -> dict[str, Any]:
    """Save rows as floats, or as their bytes if floats would be encoded in another way."""
    address = rows.start * row_bytes
    data: Array = np.frombuffer(machine.read(address, len(rows) * row_bytes), np.uint8)
    data = data.reshape(-1, row_bytes)
    entry: dict[str, Any] = {"name": name, "address": address}
    if format == "fp32":
        data, entry["format"] = data.view(np.float32), format
    elif format:
        meta = np.frombuffer(machine.view("xmem_meta"), np.uint16)[rows.start : rows.stop]
        floats = nx8.decode(data, meta, format)
        again = nx8.encode(floats, format)
        if np.array_equal(again.codes, data) and np.array_equal(again.meta, meta):
            data, entry["format"] = floats, format
        elif suffix == "in":
            case.setdefault("xmem_meta", {}).update(zip(map(str, rows), meta.tolist(), strict=True))
    entry["file"] = f"{case['name']}.{name}.{suffix}.npy"
    write_file(folder / entry["file"], data)
    return entry


def _rows(shard: Shard, row_bytes: int) -> range:
    first = shard.address // row_bytes
    return range(first, first + lines_in(shard.shape or (1,)))


def _file_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[-_LONGEST_NAME:]

"""`IpuState`: one machine, as the host API presents it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ipu_emu.core.data_checks import warn
from ipu_emu.core.machine import Machine
from ipu_emu.host.dtypes import (
    CR_DTYPES,
    DType,
    WideVectorArithmetic,
    cr_code,
    narrow_mode,
    native_dtypes,
)
from ipu_emu.host.instruction_memory import INST_MEM_SIZE, InstructionMemory
from ipu_emu.host.lazy_machine import LazyMachine
from ipu_emu.ipu_config import (
    DEFAULT_VALID_ELEMENTS,
    DStructureConfig,
    PadMode,
    Partition,
    decode_dstructure,
)
from ipu_emu.regfile import RegFile
from ipu_emu.stats import RunStats
from ipu_emu.xmem import XMEM_WIDTH_BYTES, XMem
from ipu_lang.binary.program import Program
from ipu_lang.isa.revision import COUNTERS
from ipu_lang.records import record

__all__ = ["CR_DTYPE_REG", "INST_MEM_SIZE", "IpuState", "WideVectorArithmetic"]

CR_DTYPE_REG = 15
_CR_DSTRUCTURE = 15


@record
class _Arithmetic:
    """The three attributes that choose a mode between them."""

    wide: bool = False
    wide_type: WideVectorArithmetic = WideVectorArithmetic.FP32
    dtype: DType = DType.INT8

    def apply(self, machine: Machine) -> None:
        machine.set_mode(
            self.wide_type.value if self.wide else narrow_mode(machine.revision, self.dtype)
        )


class IpuState:
    """A machine at reset. Without `isa`, it takes its revision from the first program loaded."""

    def __init__(
        self,
        *,
        wide_vector_debug: bool = False,
        wide_vector_arithmetic: WideVectorArithmetic = WideVectorArithmetic.FP32,
        wide_vector_quantize_output: bool = False,
        elu_alpha: float | None = None,
        dtype: DType = DType.INT8,
        isa: str | None = None,
    ) -> None:
        self._attach(LazyMachine.to(isa))
        wide_type = WideVectorArithmetic(wide_vector_arithmetic)
        self._choose(wide=bool(wide_vector_debug), wide_type=wide_type, dtype=DType(dtype))
        self.wide_vector_quantize_output = wide_vector_quantize_output
        self.set_activation_alphas(elu_alpha=elu_alpha)

    @classmethod
    def of(cls, machine: Machine) -> IpuState:
        """The host's view of an existing machine. It changes nothing."""
        state = cls.__new__(cls)
        state._attach(LazyMachine(machine))
        return state

    def _attach(self, binding: LazyMachine) -> None:
        self._binding = binding
        self.regfile, self.xmem = RegFile(binding), XMem(binding)
        self._chosen = _Arithmetic()
        self._cr_dtype = 0
        self._options: dict[str, Any] = {}
        self._stats = RunStats(binding.machine.cycles)
        self._counted: Counter[str] = Counter()

    @property
    def machine(self) -> Machine:
        """Loading the first program may replace it, so do not keep it from before that."""
        return self._binding.machine

    @property
    def isa(self) -> str | None:
        """The name of its revision, or None while it waits for a program."""
        return self._binding.isa

    # ---- The program

    def load(self, program: Program) -> None:
        """Fill instruction memory from address 0. Later cells and the program counter stay."""
        self._binding.load(program)

    @property
    def inst_mem(self) -> InstructionMemory:
        return InstructionMemory(self._binding)

    @inst_mem.setter
    def inst_mem(self, cells: Iterable[int | None]) -> None:
        self.inst_mem[:] = cells

    @property
    def program_counter(self) -> int:
        return self.machine.pc

    @program_counter.setter
    def program_counter(self, address: int) -> None:
        self.machine.pc = address

    @property
    def is_halted(self) -> bool:
        return self.machine.halted

    @property
    def stats(self) -> RunStats:
        # Adding only what is new keeps one object up to date, and lets the host zero a counter.
        counters = self.machine.counters
        for name in COUNTERS:
            vars(self._stats)[name] += counters[name] - self._counted[name]
        self._counted = counters
        return self._stats

    @stats.setter
    def stats(self, stats: RunStats) -> None:
        self._stats, self._counted = stats, self.machine.counters

    # ---- Reading results

    def register(self, name: str) -> bytes:
        """A register, or a part such as `r1` or `lr3`, at its size in the present mode."""
        return bytes(self.machine.view(name))

    @property
    def flags(self) -> set[str]:
        return self.machine.flags

    def row_meta(self, row: int) -> int:
        return self._row_metas(row)[row]

    def set_row_meta(self, row: int, value: int) -> None:
        if not 0 <= value <= 0xFFFF:
            raise ValueError(f"the metadata of row {row} is 16 bits, so it cannot be {value}")
        self._row_metas(row)[row] = int(value)

    def _row_metas(self, row: int) -> memoryview:
        revision = self.machine.revision
        if "xmem_meta" not in revision.places:
            raise ValueError(f"rows have no metadata in revision {revision.name}")
        metas = self.machine.view("xmem_meta").cast("H")
        if not 0 <= row < len(metas):
            raise ValueError(f"row {row} is out of bounds: {len(metas)} rows have metadata")
        return metas

    def snapshot_regfile(self) -> RegFile:
        return self.regfile.snapshot()

    def to_dict(self) -> dict[str, Any]:
        return {"program_counter": self.program_counter, "regfile": self.regfile.to_dict()}

    # ---- Tables

    @property
    def tables(self) -> dict[int, tuple[int, int]] | None:
        return self.machine.tables

    def bind_tables(self, tables: Mapping[int, tuple[int, int]] | None) -> None:
        """Bind `{number: (first row, rows)}`, or None for flat rows. Load the program first."""
        if tables is not None and self.isa is None:
            raise ValueError("tables depend on the revision: load the program first, or give `isa`")
        self.machine.bind_tables(tables)

    # ---- The mode

    @property
    def dtype(self) -> DType:
        return self._arithmetic.dtype

    @dtype.setter
    def dtype(self, dtype: DType) -> None:
        self._choose(dtype=DType(dtype))

    @property
    def wide_vector_debug(self) -> bool:
        return self._arithmetic.wide

    @wide_vector_debug.setter
    def wide_vector_debug(self, wide: bool) -> None:
        self._choose(wide=bool(wide))

    @property
    def wide_vector_arithmetic(self) -> WideVectorArithmetic:
        return self._arithmetic.wide_type

    @wide_vector_arithmetic.setter
    def wide_vector_arithmetic(self, wide_type: WideVectorArithmetic) -> None:
        self._choose(wide_type=WideVectorArithmetic(wide_type))

    def set_cr_dtype(self, dtype: int) -> None:
        """Takes a `DType`, the value of an `FP8_` member, or a CR's own code: 0, 1 or 2."""
        code = cr_code(dtype)

        def change(machine: Machine) -> None:
            if machine.revision.mode_cr is not None and not isinstance(dtype, DType):
                machine.set_cr(machine.revision.mode_cr, code)
            elif isinstance(dtype, DType) or code in range(len(CR_DTYPES)):
                chosen = dtype if isinstance(dtype, DType) else CR_DTYPES[code]
                replace(self._arithmetic, dtype=chosen).apply(machine)

        self._binding.apply("mode", change)
        self._cr_dtype = dtype

    def get_cr_dtype(self) -> int:
        """What `set_cr_dtype` was given, or the CR's contents if they have changed since."""
        index = self.machine.revision.mode_cr
        if index is None or self.machine.cr[index] == cr_code(self._cr_dtype):
            return int(self._cr_dtype)
        return self.machine.cr[index]

    @property
    def _arithmetic(self) -> _Arithmetic:
        """What the host chose, corrected for a mode that was set in another way."""
        mode = self.machine.mode
        if mode.wide:
            return replace(self._chosen, wide=True, wide_type=WideVectorArithmetic(mode.name))
        native = native_dtypes(self.machine.revision)
        dtypes = (dtype for dtype in (self._chosen.dtype, *native) if dtype.mode == mode.name)
        return replace(self._chosen, wide=False, dtype=next(dtypes, DType.INT8))

    def _choose(self, **changes: Any) -> None:
        chosen = replace(self._arithmetic, **changes)
        self._binding.apply("mode", chosen.apply)
        self._chosen = chosen

    # ---- Options

    @property
    def elu_alpha(self) -> float:
        return float(self._option("elu_alpha", 1.0))

    @elu_alpha.setter
    def elu_alpha(self, alpha: float | None) -> None:
        self._set_option("elu_alpha", 1.0 if alpha is None else float(alpha))

    def set_activation_alphas(self, *, elu_alpha: float | None = None) -> None:
        if elu_alpha is not None:
            self.elu_alpha = elu_alpha

    @property
    def wide_vector_quantize_output(self) -> bool:
        return bool(self._option("quantize_output", False))

    @wide_vector_quantize_output.setter
    def wide_vector_quantize_output(self, quantize: bool) -> None:
        self._set_option("quantize_output", bool(quantize))

    def _option(self, name: str, default: object) -> Any:
        if name in self.machine.revision.options:
            return self.machine.setup.option(name)
        return self._options.get(name, default)

    def _set_option(self, name: str, value: Any) -> None:
        def change(machine: Machine) -> None:
            if name in machine.revision.options:
                machine.set_options(**{name: value})

        self._binding.apply(name, change)
        self._options[name] = value

    # ---- The dstructure

    def set_cr_dstructure(
        self,
        valid_elements: int = DEFAULT_VALID_ELEMENTS,
        partition: int = Partition.P0,
        pad_mode: int = PadMode.ZERO,
    ) -> None:
        """Set cr15 in the layout of the state's revision, even if a later program decides that."""
        config = DStructureConfig(valid_elements, Partition(partition), PadMode(pad_mode))
        self._binding.apply(("cr", _CR_DSTRUCTURE), partial(_set_dstructure, config))

    def get_cr_dstructure(self) -> DStructureConfig:
        return self.get_dstructure_for(_CR_DSTRUCTURE)

    def get_dstructure_for(self, cr_idx: int) -> DStructureConfig:
        return decode_dstructure(self.regfile.get_cr(cr_idx), isa=self.machine.revision.name)

    # ---- Between XMEM and the registers

    def load_r_reg_from_xmem(self, xmem_addr: int, r_index: int) -> None:
        self.regfile.set_r(r_index, self._row_at(xmem_addr))

    def store_r_reg_to_xmem(self, xmem_addr: int, r_index: int) -> None:
        self.xmem.write_address(xmem_addr, self.regfile.get_r(r_index))

    def load_r_cyclic_from_xmem(self, xmem_addr: int) -> None:
        self.regfile.set_r_cyclic_at(0, self._row_at(xmem_addr))

    def load_r_mask_from_xmem(self, xmem_addr: int) -> None:
        self.regfile.set_r_mask(self._row_at(xmem_addr))

    def store_acc_to_xmem(self, xmem_addr: int) -> None:
        self.xmem.write_address(xmem_addr, self.regfile.get_r_acc_bytes())

    def _row_at(self, address: int) -> bytearray:
        return self.xmem.read_address(address, XMEM_WIDTH_BYTES)


def _set_dstructure(config: DStructureConfig, machine: Machine) -> None:
    revision = machine.revision
    if "ds" in revision.packed:
        machine.set_cr(_CR_DSTRUCTURE, replace(config, isa=revision.name).to_register_value())
    else:
        warn(f"revision {revision.name} has no dstructure, so set_cr_dstructure has no effect")

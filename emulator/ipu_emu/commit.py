"""`CommitRecord`: one cycle of a commit trace, and its JSON form."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import IntEnum, StrEnum
from typing import Any

Json = dict[str, Any]

_EMULATOR_ONLY = {"tag": "emulator"}


class FaultId(IntEnum):
    F1 = 1
    F2 = 2
    F3 = 3
    F4 = 4
    F5 = 5
    F6 = 6
    F7 = 7
    F8 = 8
    F9 = 9

    @property
    def label(self) -> str:
        return f"F-{self.value}"

    @classmethod
    def from_label(cls, label: str) -> FaultId:
        return cls(int(label.removeprefix("F-")))


class ArithmeticEvent(StrEnum):
    ACC_OVERFLOW = "acc_overflow"
    NAN_RESULT = "nan_result"
    QUANT_SATURATION = "quant_saturation"


@dataclass(frozen=True)
class SlotOp:
    slot: str
    mnemonic: str
    fields: Mapping[str, int]
    """The raw value of each operand's field."""
    emulator_only: bool = False

    def to_json(self) -> Json:
        entry = {"slot": self.slot, "mnemonic": self.mnemonic, "fields": dict(self.fields)}
        return {**entry, **_EMULATOR_ONLY} if self.emulator_only else entry

    @classmethod
    def from_json(cls, doc: Json) -> SlotOp:
        return cls(doc["slot"], doc["mnemonic"], dict(doc["fields"]), "tag" in doc)


@dataclass(frozen=True)
class RegWrite:
    """A scalar's `index` and `value`, or a vector's byte `offset` and `data`."""

    register: str
    index: int | None = None
    value: int | None = None
    offset: int | None = None
    data: bytes | None = None

    def to_json(self) -> Json:
        if self.data is None:
            return {"register": self.register, "index": self.index, "value": self.value}
        entry = {"register": self.register, "offset": self.offset, "data": self.data.hex()}
        return {**entry, **_EMULATOR_ONLY} if self.register.endswith("_wide_debug") else entry

    @classmethod
    def from_json(cls, doc: Json) -> RegWrite:
        if "data" in doc:
            return cls(doc["register"], offset=doc["offset"], data=bytes.fromhex(doc["data"]))
        return cls(doc["register"], doc["index"], doc["value"])


@dataclass(frozen=True)
class XmemWrite:
    address: int
    data: bytes


@dataclass(frozen=True)
class XmemMetaWrite:
    address: int
    """That of the row's first byte."""
    value: int


@dataclass(frozen=True)
class FaultInfo:
    id: FaultId
    pc: int


@dataclass(frozen=True)
class CommitRecord:
    cycle: int
    pc_before: int
    pc_after: int
    slots: tuple[SlotOp, ...] = ()
    reg_writes: tuple[RegWrite, ...] = ()
    xmem_writes: tuple[XmemWrite, ...] = ()
    outcome: str = "retired"
    """Or `halt`, or `fault`."""
    fault: FaultInfo | None = None
    arith_events: tuple[ArithmeticEvent, ...] = ()
    xmem_meta_writes: tuple[XmemMetaWrite, ...] = ()

    def to_json(self) -> Json:
        doc: Json = {
            "cycle": self.cycle,
            "pc_before": self.pc_before,
            "pc_after": self.pc_after,
            "slots": [slot.to_json() for slot in self.slots],
            "reg_writes": [write.to_json() for write in self.reg_writes],
            "xmem_writes": [{"address": w.address, "data": w.data.hex()} for w in self.xmem_writes],
            "outcome": self.outcome,
            "fault": self.fault and {"id": self.fault.id.label, "pc": self.fault.pc},
            "arith_events": [str(event) for event in self.arith_events],
        }
        if self.xmem_meta_writes:
            doc["xmem_meta_writes"] = [asdict(write) for write in self.xmem_meta_writes]
        return doc

    @classmethod
    def from_json(cls, doc: Json) -> CommitRecord:
        fault = doc["fault"]
        record = cls(
            doc["cycle"],
            doc["pc_before"],
            doc["pc_after"],
            tuple(map(SlotOp.from_json, doc["slots"])),
            tuple(map(RegWrite.from_json, doc["reg_writes"])),
            tuple(XmemWrite(w["address"], bytes.fromhex(w["data"])) for w in doc["xmem_writes"]),
            doc["outcome"],
            fault and FaultInfo(FaultId.from_label(fault["id"]), fault["pc"]),
            tuple(map(ArithmeticEvent, doc["arith_events"])),
            tuple(XmemMetaWrite(**write) for write in doc.get("xmem_meta_writes", ())),
        )
        if record.outcome not in ("retired", "halt", "fault"):
            raise ValueError(f"`outcome` must be retired, halt or fault, not {record.outcome!r}")
        return record

"""The CPU to compile for."""

from __future__ import annotations

import os
from functools import cache, cached_property
from typing import Any

import llvmlite.binding as llvm

from ipu_lang.records import record


@record
class Cpu:
    triple: str
    name: str
    features: str

    @cached_property
    def converts_binary16(self) -> bool:
        """If not, LLVM would call a run-time library that the process may lack."""
        return self.triple.startswith(("aarch64", "arm64")) or "+f16c" in self.features

    def target_machine(self, level: int = 0) -> Any:
        """Make a new one each time, as an execution engine takes over the one that it is given."""
        target = llvm.Target.from_triple(self.triple)
        return target.create_target_machine(self.name, self.features, opt=level, jit=True)


def target_cpu() -> Cpu:
    """Give the host's CPU, or the one that `IPU_NATIVE_CPU` names."""
    host = _host()
    if chosen := os.environ.get("IPU_NATIVE_CPU"):
        return Cpu(host.triple, "" if chosen == "baseline" else chosen, "")
    return host


@cache
def _host() -> Cpu:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.check_jit_execution()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list the features of every CPU
        features = ""
    return Cpu(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)

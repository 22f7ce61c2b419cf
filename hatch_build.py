"""The build hook that leaves llvmlite out where it has no wheel and no marker can say so.

Environment markers tell neither musl from glibc nor a 32-bit Python from a 64-bit one. A wheel that
is built on such a platform, or with IPU_WHEEL=interpreter, is tagged for those platforms alone.
"""

import os
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

WITHOUT_LLVM = ("musllinux_1_1_aarch64", "musllinux_1_1_x86_64", "win32")


class InterpreterWheel(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        is_requested = os.environ.get("IPU_WHEEL") == "interpreter"
        if is_requested or set(WITHOUT_LLVM).intersection(platform_tags()):
            build_data["tag"] = f"py3-none-{'.'.join(WITHOUT_LLVM)}"
            required = self.metadata.core.dependencies
            required[:] = [entry for entry in required if not entry.startswith("llvmlite")]

"""The documentation of the checks that `--check` makes during a run."""

from __future__ import annotations

from collections.abc import Mapping

from ipu_lang.lints.rule import Topic

_CHECKS = (
    Topic(
        "undefined-lane",
        "error",
        what="A store writes a lane that depends on something that nothing has written.",
        why="""
            XMEM is undefined until the host or a store writes it, and a vector register until a
            bundle fills it. The emulator has zeros there; the hardware may not. Loading or
            multiplying such a lane is harmless, and so is a lane that a mask or a dstructure turns
            off. In this example, where the host loads row 0, the window extends past the loaded
            row. In a case that names its outputs, only a lane that ends up in one is reported.
        """,
        example="""
            LDR_CYCLIC_MULT_REG lr0 cr0 lr0;;
            INC lr1 4; MULT.RC.VS lr1 0 lr0 cr15; ACC.ADD.FIRST; STR_ACC_REG lr1 cr0; BKPT;;
        """,
        remedy="The message names where the lane came from. Load that, or mask the lane off.",
        corrected="""
            LDR_CYCLIC_MULT_REG lr0 cr0 lr0;;
            INC lr1 4; MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST; STR_ACC_REG lr1 cr0; BKPT;;
        """,
    ),
    Topic(
        "overwritten-input",
        "error",
        what="A store overwrites bytes that the host loaded.",
        why="""
            Usually the output's base is wrong, or a store is longer than its author thinks: 512
            bytes are four rows in the narrow modes. In this example the host loads row 0.
        """,
        example="""
            LDR_CYCLIC_MULT_REG lr0 cr0 lr0;;
            MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST; STR_ACC_REG lr0 cr0; BKPT;;
        """,
        remedy="Move the output. For a kernel that works in place, add an ignore comment.",
        corrected="""
            LDR_CYCLIC_MULT_REG lr0 cr0 lr0;;
            MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST;
            STR_ACC_REG lr0 cr0; BKPT;;  # ipu: ignore[overwritten-input]
        """,
    ),
    Topic(
        "overwritten-result",
        "error",
        what="A store overwrites the start of an earlier one, which no load has read.",
        why="""
            That result is lost, most often because a pointer is not advanced. A store may overwrite
            the tail of an earlier one, which is how rows shorter than a store are packed.
        """,
        example="""
            LDR_CYCLIC_MULT_REG lr0 cr0 lr0; INC lr1 4;;
            MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST; STR_ACC_REG lr1 cr0;;
            ACC.ADD; STR_ACC_REG lr1 cr0; BKPT;;
        """,
        remedy="Advance the offset, and store rows in ascending order.",
        corrected="""
            LDR_CYCLIC_MULT_REG lr0 cr0 lr0; INC lr1 4;;
            MULT.RC.VS lr0 0 lr0 cr15; ACC.ADD.FIRST; STR_ACC_REG lr1 cr0;;
            INC lr1 4; ACC.ADD; STR_ACC_REG lr1 cr0; BKPT;;
        """,
    ),
)

RUN_TIME_CHECKS: Mapping[str, Topic] = {topic.code: topic for topic in _CHECKS}

"""The documentation of each kind of assembler error."""

from __future__ import annotations

from collections.abc import Mapping

from ipu_lang.lints.rule import Topic

_KINDS = (
    Topic(
        "syntax",
        "error",
        what="A character or a token is not valid at its position.",
        why="""
            A program is a sequence of bundles that end in `;;`, each an optional `label:` and
            instructions with `;` between them. Operands are separated by spaces: the commas in the
            reference's manual do not assemble. A line end is treated as a space.
        """,
        example="INC lr0, 1; BKPT;;",
        remedy="`ipu check --fix` removes commas, non-ASCII spaces and repeated separators.",
        corrected="INC lr0 1; BKPT;;",
    ),
    Topic(
        "unknown-mnemonic",
        "error",
        what="A mnemonic does not exist in the file's revision.",
        why="""
            It is misspelt, or belongs to another revision. 2026.03 takes mnemonics in lower case
            only; later revisions take any case.
        """,
        example="INCC lr0 1; BKPT;;",
        remedy="Correct it, or name the file's revision in a comment like `# ipu: isa=2026.10`.",
        corrected="INC lr0 1; BKPT;;",
    ),
    Topic(
        "operand-count",
        "error",
        what="An instruction has too many or too few operands.",
        why="A forgotten `;` has this effect too, as the next instruction reads as more operands.",
        example="""
            INC lr0 1
            BKPT;;
        """,
        remedy="Add the `;`. `ipu explain MNEMONIC` lists an instruction's operands.",
        corrected="""
            INC lr0 1;
            BKPT;;
        """,
    ),
    Topic(
        "bad-operand",
        "error",
        what="An operand has the wrong type.",
        why="""
            Most instructions take no immediate, and only the host can write a CR. A decimal number
            has no leading zero.
        """,
        example="ADD lr0 lr0 1; BKPT;;",
        remedy="Use the instruction that takes a number, or have the host put the number in a CR.",
        corrected="INC lr0 1; BKPT;;",
    ),
    Topic(
        "out-of-range",
        "error",
        what="A number does not fit its field, or the program does not fit the instruction memory.",
        why="The message gives the range. Instruction memory holds 1024 bundles.",
        example="INC lr0 512; BKPT;;",
        remedy="Have the host put a large number in a CR. Loop instead of unrolling.",
        corrected="ADD lr0 lr0 cr2; BKPT;;",
    ),
    Topic(
        "slot-conflict",
        "error",
        what="A bundle has no slot left for an instruction.",
        why="""
            Each instruction takes the first free slot of its kind, and a written `NOP` the first of
            any kind. The usual cause is `;` for `;;`.
        """,
        example="""
            LDR_MULT_REG r0 lr0 cr2;
            LDR_MULT_REG r1 lr0 cr3; BKPT;;
        """,
        remedy="End the bundle before the instruction.",
        corrected="""
            LDR_MULT_REG r0 lr0 cr2;;
            LDR_MULT_REG r1 lr0 cr3; BKPT;;
        """,
    ),
    Topic(
        "undefined-label",
        "error",
        what="A branch names a label that does not exist.",
        why="""
            Labels are case-sensitive. A target is a label or `+N`: there are no addresses, and no
            backward offsets.
        """,
        example="""
            INC lr0 1;;
            BLT lr0 cr2 -1;;
            BKPT;;
        """,
        remedy="Put a label on the bundle that you mean.",
        corrected="""
            top: INC lr0 1;;
            BLT lr0 cr2 top;;
            BKPT;;
        """,
    ),
    Topic(
        "duplicate-label",
        "error",
        what="A label is defined twice.",
        why="Labels are global, so one in a macro or a loop is defined again by each expansion.",
        example="""
            {% for i in range(2) %}
            top: INC lr{{ i }} 1; BLT lr{{ i }} cr2 top;;
            {% endfor %}
            BKPT;;
        """,
        remedy="Put a template value in the name. 2026.10 also has local labels: `1:`, `1b`, `1f`.",
        corrected="""
            {% for i in range(2) %}
            top_{{ i }}: INC lr{{ i }} 1; BLT lr{{ i }} cr2 top_{{ i }};;
            {% endfor %}
            BKPT;;
        """,
    ),
    Topic(
        "template",
        "error",
        what="Jinja cannot parse or render the file.",
        why="""
            Jinja runs first, on the whole file, so a tag in a `#` comment counts too. Rendering is
            sandboxed and limited in time and size.
        """,
        example="BKPT;; # aliases look like {{ this",
        remedy="Correct the tag. To write about Jinja, use a Jinja comment.",
        corrected="BKPT;; {# aliases look like {{ this #}",
    ),
    Topic(
        "config",
        "error",
        what="A setting in `ipu.toml`, `kernel.toml` or a comment is wrong.",
        why="""
            The message names the key. A case cannot change a fixed CR: after 2026.03, `cr0` is
            always 0 and `cr1` always 1.
        """,
        example="""
            # ipu: isa=2026.8
            BKPT;;
        """,
        remedy="Correct the setting.",
        corrected="""
            # ipu: isa=2026.08
            BKPT;;
        """,
    ),
)

ERROR_KINDS: Mapping[str, Topic] = {kind.code: kind for kind in _KINDS}

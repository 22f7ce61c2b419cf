"""The documentation of the errors that only running a case can give."""

from __future__ import annotations

from collections.abc import Mapping

from ipu_lang.lints.rule import Topic

_FAULTS = (
    Topic(
        "xmem-range",
        "error",
        what="A load or a store reaches outside XMEM, or outside its table.",
        why="""
            An address is a base CR plus an unsigned offset, and the sum does not wrap, so a
            negative offset is far out of range. 2026.03 counts bytes, and later revisions rows.
            A load or a store sees the new value of an LR that its bundle writes.
        """,
        remedy="Check the base that the host sets, and the loop's last pass.",
    ),
    Topic(
        "bad-mode",
        "error",
        what="An instruction cannot run in the machine's mode, or with its options.",
        why="Some exist only in one mode, and the activation `generic` needs a machine option.",
        remedy="Give the case another `mode` or the option, or use another instruction.",
    ),
    Topic(
        "agg-overflow",
        "error",
        what="The result of `agg` does not fit in its 32-bit register, in 2026.03.",
        why="The sum of 128 lanes, or its product with a CR, can be larger than any one lane.",
        remedy="Scale the data down before the reduction.",
    ),
    Topic(
        "bad-instruction",
        "error",
        what="A bundle holds an opcode or an operand that is not assigned, in 2026.03.",
        why="The binary is damaged, or is of another revision.",
        remedy="Assemble it again, or name its revision with `--isa`.",
    ),
    Topic(
        "bad-encoding",
        "error",
        what="A bundle holds a reserved opcode or operand, in 2026.10.",
        why="The source has a reserved keyword, or the binary is damaged or of another revision.",
        remedy="Run `ipu check` on the source, or name the binary's revision with `--isa`.",
    ),
    Topic(
        "pc-range",
        "error",
        what="A run leaves the program, in 2026.10.",
        why="It goes past the last bundle, or a computed branch leads to an address with none.",
        remedy="End every path with `HALT`, and check the register of a computed branch.",
    ),
    Topic(
        "cycle-limit",
        "error",
        what="A run has not halted within its limit of cycles.",
        why="Usually a loop does not end, as the host has not set the CR that holds its bound.",
        remedy="Check the LRs that the message shows. For a long run, raise `--max-cycles`.",
    ),
)

_OF_A_CASE = (
    Topic(
        "mismatch",
        "error",
        what="An output differs from its golden by more than the case's tolerance.",
        why="""
            The message lists the first elements that differ, and points at the store that wrote
            the first of them.
        """,
        remedy="Correct the program. If the output is right, `ipu test --update` saves it.",
    ),
    Topic(
        "data",
        "error",
        what="A data file of a case is missing, cannot be read, or does not fit its region.",
        why="The message names the file. Data that loads but is likely wrong gets a warning.",
        remedy="Correct the file, or its entry in `load` or `expect`.",
    ),
    Topic(
        "hook",
        "error",
        what="A Python function that a case or a `kernel.toml` names has failed.",
        why="""
            Its file has no such function, it raised an exception, or it returned the wrong thing,
            such as an array of another shape. The message points at the hook's own line, and at
            the key that names it.
        """,
        remedy="Correct the function or its name. `--no-hooks` runs the case without it.",
    ),
    Topic(
        "unavailable",
        "error",
        what="A case needs something that this machine or this command does not have.",
        why="""
            A hook's file, a layout or a package that a hook imports is missing, hooks are switched
            off, or a name in `[abi]` has no value. The kernel may well be right, so `ipu test`
            counts the case as unchecked and not as failed.
        """,
        remedy="""
            Follow the message: install the package, restore the file, run without `--no-hooks`, or
            give the tensor or the register in a case of `ipu.toml`.
        """,
    ),
    Topic(
        "harness",
        "error",
        what="The Python class that a case names as its `app` has failed.",
        why="It cannot be imported or constructed, raised an exception, or never ran the program.",
        remedy="Correct the line that the message points at, or the case's `app`.",
    ),
    Topic(
        "python",
        "error",
        what="A Python script that `ipu run` runs has raised an exception.",
        why="The message points at the script's own line, and leaves out the emulator's frames.",
        remedy="Correct that line. `python` prints the whole traceback.",
    ),
    Topic(
        "engine",
        "error",
        what="The `native` engine cannot compile the program on this machine.",
        why="The message gives the cause. `auto` goes on in the interpreter instead.",
        remedy="Run with `--engine auto` or `--engine interpreter`, which give the same bits.",
    ),
)

RUN_ERRORS: Mapping[str, Topic] = {topic.code: topic for topic in (*_FAULTS, *_OF_A_CASE)}

"""The manual's page of rules, made from the rules themselves."""

from __future__ import annotations

from collections.abc import Iterable

from ipu_lang.lints import RULES, Topic
from ipu_lang.lints.error_kinds import ERROR_KINDS
from ipu_lang.lints.optimizer_warnings import NOT_OPTIMIZED
from ipu_lang.lints.port_notes import PORT_NOTE
from ipu_lang.lints.run_errors import RUN_ERRORS
from ipu_lang.lints.runtime_checks import RUN_TIME_CHECKS
from ipu_lang.lints.table_audit import TABLE_AUDIT

_OPENING = """\
<!-- `make generate` writes this page, from the files in ipu_lang/lints/. -->

# Checks

`ipu check` and the editor report the same two things: errors that keep a source from assembling,
and lints, which find mistakes that assemble. `ipu explain NAME` prints one entry of this page.

```sh
ipu check kernels/            # every .asm, ipu.toml and kernel.toml in the folder and below
ipu check --strict scale.asm  # status 1 for a warning too, not only for an error
ipu check --fix scale.asm     # apply the fixes, list them, and report what is left
ipu check --json scale.asm    # file, code, severity, message, line, column, end_line, end_column
```

`--fix` edits only the files that are checked, keeps their encoding and line ends, and lists what it
did. It applies a fix only if it is unambiguous: a comma between
operands, a renamed instruction, or one typo in a mnemonic. It leaves out guesses:

- a `;` or `;;` that is missing where both would assemble, or that could go in several places;
- a separator with no instruction before it, since the instruction may be missing;
- an undefined label or template name, since its definition may be missing;
- a word that is close to two names, or that may be another word, as `sqrt` is for `rsqrt`;
- whatever can change a program that works, such as adding a halt.

The editor offers each alternative and prefers none. `--unsafe-fixes` applies the first.

## What the lints assume

- The host may preset any LR, and any CR that is not fixed. A case's values are not used to check a
  program, as other cases may differ.
- The program may run in any mode, unless its default case names one.
- The host loads no vector register and reads results from XMEM alone.
- What working kernels do on purpose is never reported: a load in a multiply's bundle, a branch on
  an LR's old value, an LR that is never written or never read, a product that waits for a later
  bundle, a `BREAK`. The editor shows timing as inlay hints instead.
- While a source has an error, an undefined name or swallowed code, the control-flow lints do not
  run.

## Checking a run

Some mistakes depend on the CRs and on what the host loads. `ipu run --check` finds those by
tracking which lanes and bytes are defined, on either engine, and ends with status 1 if it finds
one. `ipu test` and `ipu debug` take the same flag; a case or a launch takes `check = true`; and
`ipu_emu.run(..., check=True)` fills `result.findings`. A finding does not stop or change the run,
and each bundle reports each kind once. LRs, CRs and masks count as defined at reset, and so does a
product with a CR that holds zero. The checks are switched off as lints are.

## Switching a lint off

```jinja
LDR_MULT_REG r0 lr0 cr1;;  # ipu: ignore[fixed-base]

# ipu: ignore[fixed-base, lr-conflict]
LDR_MULT_REG r1 lr0 cr1; BKPT;;
```

An ignore comment covers its own line or, if that has no code, the next line with code. It may be a
Jinja comment. At a macro call, a loop or an include, it covers all that this expands to. For a
whole project, put this in `ipu.toml`:

```toml
[lint]
ignore = ["missing-halt"]
```
"""


def rules_page() -> str:
    groups = {
        "Lints": RULES.values(),
        "Run-time checks": RUN_TIME_CHECKS.values(),
        "Errors of the assembler": ERROR_KINDS.values(),
        "Errors of a run": RUN_ERRORS.values(),
        "Warnings of the optimizer": [NOT_OPTIMIZED],
        "Notes of the porter": [PORT_NOTE],
        "Findings of the profiler": [TABLE_AUDIT],
    }
    sections = [f"## {title}\n\n{_index(topics)}" for title, topics in groups.items()]
    entries = [f"### {t.code}\n\n{t.doc}" for topics in groups.values() for t in topics]
    return "\n\n".join([_OPENING.rstrip(), *sections, "## Reference", *entries]) + "\n"


def _index(topics: Iterable[Topic]) -> str:
    rows = (f"| [`{t.code}`](#{t.code}) | {t.severity} | {t.what} |" for t in topics)
    return "\n".join(["| Name | Severity | What it means |", "| --- | --- | --- |", *rows])

"""The manual's page of rules, made from the rules themselves."""

from __future__ import annotations

from collections.abc import Iterable

from ipu_lang.lints import RULES, Topic
from ipu_lang.lints.error_kinds import ERROR_KINDS
from ipu_lang.lints.runtime_checks import RUN_TIME_CHECKS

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
did. It applies a fix only if that is the one thing that you can have meant: a comma between
operands, a renamed instruction, or one typo in a mnemonic. It leaves out guesses:

- a `;` or `;;` that is missing where both would assemble, or that could go in several places;
- a separator that ends nothing, since its instruction may be what is missing;
- an undefined label or template name, since its definition may be what is missing;
- a word that is close to two names, or that may be another word, as `sqrt` is for `rsqrt`;
- whatever can change a program that works, such as adding a halt.

The editor offers each reading of a guess and prefers none. `--unsafe-fixes` applies the first.

## What the lints assume

- The host may preset any LR, and any CR that is not fixed. A case's values are not used to judge
  a program, as other cases may differ.
- The program may run in any mode, unless its default case names one.
- The host loads no vector register and reads results from XMEM alone.
- What working kernels do on purpose is never reported: a load beside a multiply, a branch on an
  LR's old value, an LR that is never written or never read, a product that waits for a later
  bundle, a `BREAK`. The editor shows timing as inlay hints instead.
- While a source has an error, an undefined name or swallowed code, the lints that follow paths
  wait for that to be fixed.

## Checking a run

Some mistakes depend on the CRs and on what the host loads. `ipu run --check` finds those by
following which lanes and bytes are defined, on either engine, and ends with status 1 if it finds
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

An ignore covers its own line or, on a line without code, the next line that has some. It may be a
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
    }
    sections = [f"## {title}\n\n{_index(topics)}" for title, topics in groups.items()]
    entries = [f"### {t.code}\n\n{t.doc}" for topics in groups.values() for t in topics]
    return "\n\n".join([_OPENING.rstrip(), *sections, "## Reference", *entries]) + "\n"


def _index(topics: Iterable[Topic]) -> str:
    rows = (f"| [`{t.code}`](#{t.code}) | {t.severity} | {t.what} |" for t in topics)
    return "\n".join(["| Name | Severity | What it means |", "| --- | --- | --- |", *rows])

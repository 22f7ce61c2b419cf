"""The conformance cases beside this file: one JSON object per line, with bytes in base64."""

import gzip
import json
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent
REVISIONS = ("2026.03", "2026.08", "2026.10")


@cache
def cases(isa, kind):
    with gzip.open(FOLDER / isa / f"{kind}.jsonl.gz") as file:
        return [json.loads(line) | {"isa": isa} for line in file]


def all_cases(kind):
    return [case for isa in REVISIONS for case in cases(isa, kind)]


def name_of(case):
    return f"{case['isa']}/{case['name']}"

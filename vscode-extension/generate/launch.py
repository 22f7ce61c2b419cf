"""The attributes of a `launch.json` entry."""

from __future__ import annotations

from ipu_lang.project import CASE_KEYS
from ipu_lang.project.kinds import Schema


def launch_schema() -> Schema:
    return {"properties": {key: kind.schema for key, kind in CASE_KEYS.items() if key != "name"}}

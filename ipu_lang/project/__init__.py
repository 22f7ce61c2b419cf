"""Configuration: `ipu.toml`, `kernel.toml`, file headers and cases."""

from ipu_lang.project.case import Case, Region
from ipu_lang.project.case_checks import check_case
from ipu_lang.project.case_keys import CASE_KEYS
from ipu_lang.project.case_lookup import CaseError, case_from_mapping, cases_for, cases_under
from ipu_lang.project.headers.parsing import Header
from ipu_lang.project.ipu_toml import Project, json_schema, load_project
from ipu_lang.project.schema import literal_or_text
from ipu_lang.project.settings import FileSettings, settings_for
from ipu_lang.project.tensor_layout import Layout, RowFormat

__all__ = [
    "CASE_KEYS",
    "Case",
    "CaseError",
    "FileSettings",
    "Header",
    "Layout",
    "Project",
    "Region",
    "RowFormat",
    "case_from_mapping",
    "cases_for",
    "cases_under",
    "check_case",
    "json_schema",
    "literal_or_text",
    "load_project",
    "settings_for",
]

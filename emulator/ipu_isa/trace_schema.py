"""The header values of a commit trace, under the reference's names."""

from ipu_lang.isa import LIBRARY_DEFAULT, REVISIONS

_HEADER = REVISIONS[LIBRARY_DEFAULT].trace_header or {}

SCHEMA_VERSION = _HEADER["schema_version"]


def isa_digest() -> str:
    return _HEADER["isa_digest"]

"""The client's settings, under `ipu.`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

DEFAULTS: Mapping[str, bool] = {
    "inlayHints.timing": True,
    "inlayHints.aliases": False,
    "inlayHints.aliasSummary": True,
    "inlayHints.bundles": True,
    "inlayHints.loads": False,
    "codeLens.enabled": True,
}


def read_settings(given: object) -> dict[str, bool]:
    """The switches in nested tables or dotted keys, with or without the `ipu`."""
    flat = {key.removeprefix("ipu."): value for key, value in _flattened(given, "")}
    return {key: value for key, value in flat.items() if key in DEFAULTS}


def _flattened(value: object, path: str) -> Iterator[tuple[str, bool]]:
    if isinstance(value, bool):
        yield path.removeprefix("."), value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _flattened(item, f"{path}.{key}")

"""`ipu cache`."""

from __future__ import annotations

import click

from ipu_emu.engines import disk_cache
from ipu_lang.diagnostics import counted


@click.command("cache")
@click.option("--clear", is_flag=True, help="Remove every entry.")
def command(clear: bool) -> None:
    """Show the disk cache of translations, or clear it.

    IPU_CACHE_DIR moves it. IPU_CACHE_MB limits its size, and 0 switches it off.
    """
    entries, limit = disk_cache.entries(), disk_cache.size_limit()
    size = sum(size for _, size in entries)
    contents = f"{counted(len(entries), 'file')}, {size / 1e6:.1f} MB"
    if clear:
        for path, _ in entries:
            path.unlink(missing_ok=True)
        click.echo(f"{disk_cache.folder()}: removed {contents}")
    elif limit:
        click.echo(f"{disk_cache.folder()}: {contents} of at most {limit // 10**6} MB")
    else:
        click.echo(f"{disk_cache.folder()}: {contents}; switched off by IPU_CACHE_MB")

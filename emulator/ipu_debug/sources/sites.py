"""`Site`: one instruction of a bundle, which is what a stop or a breakpoint is about."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ipu_lang.assembler.listing import Listing, ListingEntry
from ipu_lang.templates import Frame, Origin


@dataclass(frozen=True, eq=False)
class Site:
    address: int
    entry: ListingEntry | None = None
    """None where the program has no bundle."""
    origin: Origin | None = None
    unentered: int = 0
    """How many of the innermost calls are not entered, so that the site is the line of a call."""
    has_run: bool = False
    """Whether the machine's state is the one after the instruction."""

    @property
    def calls(self) -> list[Frame]:
        """The macro calls and inclusions around the instruction, outermost first."""
        frames = self.origin.frames if self.origin else []
        return [frame for frame in reversed(frames) if frame.kind != "loop"]

    @property
    def entered(self) -> list[Frame]:
        return self.calls[: -self.unentered or None]

    def in_front_of(self, call: Frame) -> Site:
        return replace(self, unentered=len(self.calls) - self.calls.index(call))

    @property
    def is_added(self) -> bool:
        """Whether the optimizer made the instruction. Its origin is then only a line nearby."""
        return bool(self.entry and self.entry.moved and self.entry.moved.is_added)

    @property
    def remark(self) -> str:
        """What its line does not say: that it has run, or what the optimizer did with it."""
        lag = self.entry.moved.lag if self.entry and self.entry.moved else None
        remarks = ["added by the optimizer"] if self.is_added else []
        if lag is not None:
            remarks.append(f"pass n-{lag}" if lag else "pass n")
        return ", ".join([*remarks, "has run"] if self.has_run else remarks)


def sites_of(listing: Listing, address: int) -> list[Site]:
    """List a bundle's instructions in source order, with any that the optimizer made last."""
    entries = sorted(listing.bundles[address].entries, key=lambda entry: entry.statement.start)
    sites = (Site(address, entry, listing.origin(entry.statement.mnemonic)) for entry in entries)
    return sorted(sites, key=lambda site: site.is_added)

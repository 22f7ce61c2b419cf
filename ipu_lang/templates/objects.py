"""`TemplateObject`: the one kind of object, besides plain data, that a template may access."""

from __future__ import annotations

from ipu_lang.diagnostics import did_you_mean, quoted


class TemplateObject:
    """A template variable with members of its own choosing.

    A subclass may also define `__call__`, `__str__` and arithmetic. Every misuse raises
    `ValueError` with a message for the template's author, which `default` must not rescue.
    """

    label = "this object"
    """What messages call the object."""

    def names(self) -> tuple[str, ...]:
        """The members, for completion."""
        return ()

    def lookup(self, name: object) -> object:
        """The value of `x.name` and of `x["name"]`."""
        names = self.names()
        remedy = did_you_mean(str(name), names) or f"it has {', '.join(names) or 'no members'}"
        raise ValueError(f"{self.label} has no member {quoted(str(name))}; {remedy}")

    def __str__(self) -> str:
        raise self.misuse("printed")

    def __iter__(self) -> object:
        raise self.misuse("iterated")

    def __repr__(self) -> str:
        return self.label

    def misuse(self, verb: str) -> ValueError:
        names = self.names()
        remedy = f"; name one of its members: {', '.join(names)}" if names else ""
        return ValueError(f"{self.label} cannot be {verb}{remedy}")

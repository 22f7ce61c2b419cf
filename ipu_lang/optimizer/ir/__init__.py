"""The intermediate representation, and the way into it from machine code."""

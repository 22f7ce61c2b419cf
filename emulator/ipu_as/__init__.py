"""The reference assembler's entry points, over `ipu_lang`."""

"""The engines. They know the vocabulary of `ipu_lang.isa.values`, and no instruction."""

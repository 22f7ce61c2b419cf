"""The assembler: from a syntax tree to a listing of machine words."""

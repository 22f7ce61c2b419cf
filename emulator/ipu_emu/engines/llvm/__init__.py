"""The native engine: a JIT compiler on LLVM."""

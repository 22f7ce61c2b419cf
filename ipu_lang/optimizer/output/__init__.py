"""The optimized program as machine code, as a listing, as assembly and as a report."""

"""Each module has `rows()`, which measures its part and gives (measure, result, target) triples."""

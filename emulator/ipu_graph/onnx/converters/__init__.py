"""A converter for each ONNX operator that runs on the core. Importing them registers them."""

from ipu_graph.onnx.converters import elementwise, layout, products, reductions, softmax

__all__ = ["elementwise", "layout", "products", "reductions", "softmax"]

"""Running ONNX models on the emulated IPU. It needs the extra `onnx`."""

try:
    import onnxscript  # noqa: F401
    import tomli_w  # noqa: F401
except ModuleNotFoundError as error:
    problem = f'ONNX models need {error.name}; install it with `pip install "ipu-tools[onnx]"`'
    raise ModuleNotFoundError(problem, name=error.name) from None

from ipu_graph.onnx import backend
from ipu_graph.onnx.model import Model, load
from ipu_graph.onnx.reading import ModelError
from ipu_graph.onnx.report import Report

__all__ = ["Model", "ModelError", "Report", "backend", "load"]

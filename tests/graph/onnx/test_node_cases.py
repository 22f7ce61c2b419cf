"""ONNX's own node tests: none may be wrong, and most of those for our operators must pass."""

import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from ipu_graph.onnx import backend
from ipu_graph.onnx.conversion import CONVERTERS

pytestmark = pytest.mark.slow


def as_array(data):
    return onnx.numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else data


def is_ours(model):
    is_float = model.graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    return is_float and len(model.graph.node) == 1 and model.graph.node[0].op_type in CONVERTERS


def passes(case):
    inputs, outputs = (list(map(as_array, arrays)) for arrays in case.data_sets[0])
    try:
        results = backend.prepare(case.model).run(inputs)
    except NotImplementedError:
        return False
    for result, wanted in zip(results, map(np.asarray, outputs), strict=True):
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype), case.name
        if wanted.dtype.kind in "fiub":
            np.testing.assert_allclose(result, wanted, case.rtol, case.atol, err_msg=case.name)
    return True


def test_each_node_case_passes_or_is_refused():
    with warnings.catch_warnings(action="ignore"):  # some cases overflow on purpose
        verdicts = [(is_ours(c.model), passes(c)) for c in collect_testcases(None) if c.model]
    ours = [has_passed for counts, has_passed in verdicts if counts]
    assert sum(ours) >= 0.8 * len(ours) > 300

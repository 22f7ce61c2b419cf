from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from ipu_emu.core.quantization import snr
from ipu_graph import IpuDevice
from ipu_graph import operators as ops
from ipu_graph.onnx import ModelError, load
from ipu_graph.runtime.debug_hooks import intercepted
from tests.graph.onnx.small_models import (
    convolutional,
    encoder,
    normal,
    parsed,
    perceptron,
    reference,
)
from tests.graph.staged.test_devices import scale_primitive

IDS = np.arange(9)[None] * 3
EXAMPLES = {
    perceptron: {"x": normal(5, 20)},
    convolutional: {"x": normal(1, 3, 12, 12)},
    encoder: {"ids": IDS, "mask": (IDS < 20).astype(np.int64)},
}
X = EXAMPLES[perceptron]


@pytest.mark.parametrize("build", EXAMPLES)
def test_both_formats_follow_the_reference_in_the_same_cycles(build):
    (wanted,), cycles = reference(build(), EXAMPLES[build]), set()
    for format, least in (("fp32", 100), ("nx8", 20)):
        model = load(build(), format)
        (result,) = model.run(EXAMPLES[build])
        assert result.shape == wanted.shape and result.dtype == np.float32
        assert snr(result, wanted) > least
        cycles.add(model.report().cycles)
    assert len(cycles) == 1


def test_a_symbolic_dimension_takes_any_size_and_a_mask_any_value():
    model = load(encoder())
    for length, kept in ((9, 9), (4, 2), (9, 1)):
        inputs = {"ids": IDS[:, :length], "mask": (np.arange(length)[None] < kept).astype(np.int64)}
        np.testing.assert_allclose(model.run(inputs), reference(encoder(), inputs), atol=1e-5)


def test_a_masked_bias_keeps_its_scores_and_in_fp32_a_wholly_masked_row_is_zero():
    model = parsed(
        """net (float[3, 9] x, bool[3, 9] mask) => (float[3, 9] y) {
            added = Where(mask, bias, lowest)
            scores = Add(x, added)
            shares = Softmax(scores)
            is_nan = IsNaN(shares)
            y = Where(is_nan, zero, shares)
        }""",
        bias=normal(3, 9, seed=1),
        lowest=np.float32(-np.inf),
        zero=np.zeros(1, np.float32),
    )
    inputs = {"x": normal(3, 9), "mask": np.arange(9) < np.array([[9], [4], [0]])}
    with np.errstate(invalid="ignore"):
        (wanted,) = reference(model, inputs)
    assert snr(load(model, "nx8").run(inputs)[0][:2], wanted[:2]) > 25
    np.testing.assert_allclose(load(model).run(inputs)[0], wanted, atol=1e-6)


def test_tiles_and_an_executor_give_the_same_bits():
    inputs = {"x": normal(12, 20)}
    (alone,) = load(perceptron(), "nx8").run(inputs)
    with ThreadPoolExecutor(2) as executor:
        model = load(perceptron(), "nx8", device=IpuDevice(num_tiles=3, executor=executor))
        assert model.run(inputs)[0].tobytes() == alone.tobytes()
    assert {entry.tile for entry in model.last_profile.entries if entry.kernel} == {0, 1, 2}


def test_a_layer_lists_the_nodes_that_were_fused_into_it():
    model = load(perceptron(), "nx8")
    model.run(X, compare=True)
    hidden, out, _ = model.report().as_json()["layers"]
    assert (hidden["nodes"], hidden["kernel"]) == (["hidden", "relu"], "matmul")
    assert hidden["floor"] == -(-5 * 20 * 150 // 128) <= hidden["cycles"]
    assert 20 < out["snr"] < out["own_snr"]


def test_a_debugger_gets_operands_under_the_names_of_the_file_too():
    aliases = {}

    def intercept(runs):
        for run in runs:
            names = aliases.setdefault(run.layer, set())
            names.update(name for name, shard in run.operands.items() if shard.is_alias)
        return [run.machine.run(run.max_cycles) for run in runs]

    with intercepted(intercept):
        load(perceptron()).run(X)
    assert aliases == {"hidden": {"x", "w1", "b1", "r"}, "out": {"r", "w2", "o"}, "squash": {"o"}}


@pytest.mark.parametrize("size", [8, 128], ids=["split lanes", "whole rows"])
def test_attention_keeps_the_many_small_shares_beside_a_large_one(size):
    model = parsed(
        """net (float[2, 4, 128] scores, float[128, N] x) => (float[2, 4, M] y) {
            shares = Softmax(scores)
            values = Relu(x)
            split = Reshape(values, heads)
            by_head = Transpose <perm = [1, 0, 2]> (split)
            y = MatMul(shares, by_head)
        }""",
        heads=np.array([128, 2, size]),
    )
    scores = normal(2, 4, 128) / 4
    scores[..., 0] = 6
    inputs, cycles = {"scores": scores, "x": normal(128, 2 * size)}, set()
    inputs["x"][0] = 0  # so the result comes from the small shares alone
    for format in ("fp32", "nx8"):
        loaded = load(model, format)
        assert snr(loaded.run(inputs)[0], reference(model, inputs)[0]) > 25
        cycles.add(loaded.report().cycles)
    assert len(cycles) == 1


def test_the_residual_stream_keeps_its_small_elements_beside_an_outlier():
    outlier = np.eye(1, 128, dtype=np.float32)[0]
    model = parsed(
        """net (float[4, 128] x) => (float[4, 128] y) {
            first = Gemm(x, w, outlier)
            [inner] normalised = LayerNormalization(first, ones)
            second = Gemm(x, small)
            sum = Add(second, normalised)
            y = LayerNormalization(sum, others, shift)
        }""",
        w=normal(128, 128) / 11,
        small=normal(128, 128, seed=1) / 500,
        outlier=512 * outlier,
        ones=np.ones(128, np.float32),
        others=1 - outlier,
        shift=np.full(128, 1 / 11.3, np.float32) * (1 - outlier),
    )
    inputs, loaded = {"x": normal(4, 128)}, load(model, "nx8")
    assert snr(loaded.run(inputs)[0], reference(model, inputs)[0]) > 22
    loaded.calibrate([inputs])
    assert loaded.formats["inner"] == "e3"


def test_calibration_chooses_a_format_for_each_layer():
    model = load(perceptron(), "nx8")
    model.calibrate([{"x": normal(40, 20, seed=1)}])
    assert model.formats.keys() == {"hidden", "out", "squash"}
    assert snr(model.run(X)[0], reference(perceptron(), X)[0]) > 20
    assert [layer.format for layer in model.report().layers] == list(model.formats.values())


def test_a_users_function_replaces_a_node_and_the_report_has_the_gain():
    model = load(perceptron(), kernels={"squash": lambda x: ops.Sigmoid.step(x)})
    assert model.run(X)[0].sum() > 10
    assert model.report().as_json()["layers"][-1]["gain"] > 0
    with pytest.raises(ModelError, match="did you mean `Softmax`"):
        load(perceptron(), kernels={"Softmx": ops.Sigmoid.step})


def test_a_users_vertex_runs_an_operator_that_has_no_kernel(tmp_path):
    model = parsed(
        "net (float[2, 130] x) => (float[2, 130] y) { y = mine.Scale <factor = 0.5> (x) }"
    )
    model.opset_import.append(onnx.helper.make_opsetid("mine", 1))
    x = normal(2, 130)
    (y,) = load(model, kernels={"Scale": scale_primitive(tmp_path)}).run({"x": x})
    np.testing.assert_array_equal(y, x / 2)


def test_every_unsupported_node_is_named_before_anything_runs():
    text = "net (float[4] x) => (float[4] y) { [first] s = Sin(x) [second] y = Floor(s) }"
    with pytest.raises(NotImplementedError, match=r"(?s)Sin.*`first`.*Floor.*`second`"):
        load(parsed(text))


def test_a_quantized_model_is_called_that():
    text = """net (float[4] x) => (float[4] y) {
        q = QuantizeLinear(x, scale)
        y = DequantizeLinear(q, scale)
    }"""
    with pytest.raises(NotImplementedError, match=r"is quantized .* give the float32 model"):
        load(parsed(text, scale=np.float32(0.1)))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, r"needs a value for `x`, float32\[N, 20\]"),
        ({"X": X["x"]}, "no input `X`; did you mean `x`"),
        ({"x": normal(5, 21)}, r"is given with the shape \[5, 21\]"),
        ({"x": np.zeros((5, 20))}, "is given as float64"),
    ],
)
def test_a_wrong_input_is_named(inputs, message):
    with pytest.raises(ModelError, match=message):
        load(perceptron()).run(inputs)


def test_an_input_may_have_either_byte_order():
    model = load(perceptron())
    np.testing.assert_array_equal(model.run({"x": X["x"].astype(">f4")}), model.run(X))


def test_external_data_is_read_and_its_loss_is_reported(tmp_path):
    file, data = tmp_path / "net.onnx", tmp_path / "net.data"
    onnx.save(perceptron(), file, save_as_external_data=True, location=data.name)
    whole = data.read_bytes()
    data.write_bytes(whole[:-4])
    with pytest.raises(ModelError, match=r"net\.data is cut short"):
        load(file)
    data.unlink()
    with pytest.raises(ModelError, match=r"net\.data does not exist"):
        load(file)
    data.write_bytes(whole)  # last, as Windows does not let us change a file that is mapped
    np.testing.assert_allclose(load(file).run(X), reference(perceptron(), X), atol=1e-6)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "it has no graph"),
        (perceptron().SerializeToString()[:999], "is not a valid ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\3\4archive/data.pkl", "torch.onnx.export"),
    ],
    ids=["empty", "truncated", "pointer", "pytorch"],
)
def test_a_damaged_file_is_named(tmp_path, data, message):
    (tmp_path / "net.onnx").write_bytes(data)
    with pytest.raises(ModelError, match=rf"net\.onnx.*{message}"):
        load(tmp_path / "net.onnx")

import json

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import ipu_cli
from tests.graph.onnx.small_models import encoder, normal, parsed, perceptron, reference


def ipu(*arguments):
    return CliRunner().invoke(ipu_cli.main, arguments, catch_exceptions=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(perceptron(), "net.onnx")
    onnx.save(encoder(), "encoder.onnx")
    np.save("x.npy", normal(5, 20))
    np.save("empty.npy", normal(0, 20))
    return tmp_path


def test_outputs_are_saved_and_the_report_is_json():
    result = ipu("model", "net.onnx", "--input", "x=x.npy", "--output", "out", "--json")
    report = json.loads(result.stdout)
    assert report["cycles"] == sum(layer["cycles"] for layer in report["layers"]) > report["floor"]
    (wanted,) = reference(perceptron(), {"x": np.load("x.npy")})
    np.testing.assert_allclose(np.load("out/y.npy"), wanted, atol=1e-6)


def test_one_shape_gives_the_size_of_a_dimension_in_all_inputs():
    result = ipu("model", "encoder.onnx", "--shape", "ids=1x7", "--output", "out")
    assert "seeded data stood in for ids, mask" in result.stderr
    assert np.load("out/y.npy").shape == (1, 7, 16)


@pytest.mark.parametrize("format", ["nx8", pytest.param("fp32", marks=pytest.mark.slow)])
def test_emitted_kernels_pass_their_cases_and_the_report_links_to_them(folder, format):
    flags = "--shape", "x=2x20", "--format", format, "--emit", "kernels", "--html", "report.html"
    assert ipu("model", "net.onnx", *flags).exit_code == 0
    kernel = next(folder.glob("kernels/001-hidden/*.asm"))
    assert f'href="kernels/001-hidden/{kernel.name}"' in (folder / "report.html").read_text("utf-8")
    assert ipu("test", "kernels").exit_code == 0
    kernel.write_text(kernel.read_text().replace("ACC.ADD;", "ACC.SUB;"))
    assert ipu("test", "kernels/001-hidden").exit_code == 1
    assert "`kernels` is not empty" in ipu("model", "net.onnx", *flags).stderr


def test_a_nodes_name_stays_text(folder):
    model = perceptron()
    model.graph.node[0].name = "../<script>\x1b[2J"
    onnx.save(model, "net.onnx")
    result = ipu("model", "net.onnx", "--compare", "--html", "report.html", "--emit", "kernels")
    assert "\x1b" not in result.stdout
    assert "<script>" not in (folder / "report.html").read_text("utf-8")
    assert (folder / "kernels/001-script-2J/ipu.toml").is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("encoder.onnx", "give --shape ids=1xN"),
        ("net.onnx --shape y=1x20", "no input `y`"),
        ("net.onnx --shape x=1x21", "is given with the shape [1, 21]"),
        ("net.onnx --shape x=[1,21]", "is given with the shape [1, 21]"),
        ("net.onnx --shape x=99999999999x20", "is over 4 GiB"),
        ("net.onnx --input x=x.npy --shape x=3x20", "has the shape [5, 20], but --shape says"),
        ("net.onnx --input x=empty.npy", "empty.npy: its array has no elements"),
        ("net.onnx --shape x=big", "is not of the form NAME=1x128"),
        ("net.onnx --input x=net.onnx", "net.onnx: it is not a NumPy array"),
        ("net.onnx --input x=lost.npy", "lost.npy: No such file"),
        ("net.onnx --format int8", "int8"),
        ("net.onnx --html net.onnx", "is an input"),
        ("x.npy", "x.npy is not a valid ONNX model"),
    ],
)
def test_a_wrong_call_is_explained(arguments, message):
    result = ipu("model", *arguments.split())
    assert result.exit_code == 2 and message in result.stderr


def test_a_models_data_file_is_not_overwritten():
    onnx.save(perceptron(), "net.onnx", save_as_external_data=True, location="net.data")
    result = ipu("model", "net.onnx", "--html", "net.data")
    assert result.exit_code == 2 and "`net.data` is an input" in result.stderr


def test_a_model_that_cannot_run_exits_with_1():
    onnx.save(parsed("net (float[4] x) => (float[4] y) { y = Sin(x) }"), "net.onnx")
    result = ipu("model", "net.onnx")
    assert result.exit_code == 1 and "Sin" in result.stderr

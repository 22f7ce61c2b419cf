"""Real weights from Hugging Face, judged against ONNX Runtime or PyTorch."""

from pathlib import Path

import numpy as np
import pytest

from ipu_graph import IpuDevice, onnx

pytestmark = [pytest.mark.tools, pytest.mark.models]

ROOT = Path(__file__).parent.parent.parent


def cosine(a, b):
    return a.ravel() @ b.ravel() / np.linalg.norm(a) / np.linalg.norm(b)


def cycles_over_floor(profile):
    return sum(x.cycles for x in profile.layers) / sum(x.floor for x in profile.layers)


def onnx_runtime(file, inputs):
    import onnxruntime

    return onnxruntime.InferenceSession(file).run(None, inputs)[0]


@pytest.mark.parametrize("format", ["fp32", "nx8"])
def test_minilm(format):
    from examples.models.minilm import download, pooled, tokenized

    model = onnx.load(file := download(), format)
    for text in ((ROOT / "LICENSE").read_text(), "Where do people in Berlin buy their bread?"):
        inputs = tokenized(text)
        (result,), wanted = model.run(inputs), onnx_runtime(file, inputs)
        if format == "fp32":
            np.testing.assert_allclose(result, wanted, rtol=0, atol=1e-4)
        assert cosine(pooled(result, inputs), pooled(wanted, inputs)) > 0.99
    assert cycles_over_floor(model.last_profile) < 1.3


def test_minilm_on_texts_that_are_mostly_special_tokens():
    from examples.models.minilm import download, pooled, tokenized

    model = onnx.load(file := download(), "nx8")
    for inputs in map(tokenized, ("No.", "Thank you very much", "Yes", "Hello world")):
        (result,), wanted = model.run(inputs), onnx_runtime(file, inputs)
        assert cosine(pooled(result, inputs), pooled(wanted, inputs)) > 0.99


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("dynamo", [False, True])
def test_resnet18_from_each_exporter(tmp_path, dynamo):
    from examples.models.export_resnet18 import PHOTOGRAPHS, export, photograph

    export(file := tmp_path / "resnet18.onnx", dynamo=dynamo)
    exact, quantized = onnx.load(file), onnx.load(file, "nx8")
    for inputs in ({"image": photograph(name)} for name in PHOTOGRAPHS):
        (result,), wanted = quantized.run(inputs), onnx_runtime(file, inputs)
        assert cosine(result, wanted) > 0.99 and result.argmax() == wanted.argmax()
        np.testing.assert_allclose(exact.run(inputs)[0], wanted, rtol=0, atol=1e-3)
    assert cycles_over_floor(quantized.last_profile) < 1.5


def test_smollm2_generates_the_tokens_that_pytorch_does():
    import torch
    from transformers import AutoModelForCausalLM

    from examples.models.smollm2 import MODEL, PROMPT, generate, pretrained

    model, tokenizer = pretrained()
    prompt = tokenizer.encode(PROMPT.format("Why is the sky blue?")).ids
    original = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    wanted = original.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=32)
    with IpuDevice(num_tiles=1, isa="2026.10", format="fp32"):
        assert list(generate(model, prompt, 32)) == wanted[0, len(prompt) :].tolist()
    assert len(model.versions) == 1
    assert cycles_over_floor(model.last_profile) < 1.3

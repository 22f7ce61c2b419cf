"""Generate text with SmolLM2-135M-Instruct, with a KV cache and one compilation for all positions.

python smollm2.py [fp32|nx8] ["A question"]
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Tokenizer

from ipu_graph import Graph, IpuDevice, Scratchpad, scope, state, weight
from ipu_graph.operators import Copy, Embedding, MatMul, RMSNorm, Rotary, Softmax

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


class Llama(Graph):
    """One token in, the logits of the next out."""

    def __init__(self, config: dict, tensors: dict[str, np.ndarray], length: int) -> None:
        self.epsilon = config["rms_norm_eps"]
        self.kv_heads = config["num_key_value_heads"]
        self.head_size = config["hidden_size"] // config["num_attention_heads"]
        self.weights = {name: weight(array, name) for name, array in tensors.items()}
        shape = length, self.kv_heads, self.head_size
        self.caches = [
            (state(shape, name=f"keys {layer}"), state(shape, name=f"values {layer}"))
            for layer in range(config["num_hidden_layers"])
        ]
        frequencies = config["rope_theta"] ** -(np.arange(0, self.head_size, 2) / self.head_size)
        angles = np.outer(np.arange(length), frequencies)
        self.cos, self.sin = (weight(f(angles).astype(np.float32)) for f in (np.cos, np.sin))

    def body(self, token, *, position: Scratchpad[np.int32]):
        embeddings = self.weights["model.embed_tokens.weight"]
        x = Embedding.step(embeddings, token)
        for layer, cache in enumerate(self.caches):
            with scope(f"attention {layer}"):
                x = self.attention(x, f"model.layers.{layer}", *cache, position)
            with scope(f"mlp {layer}"):
                x = self.mlp(x, f"model.layers.{layer}")
        with scope("head"):
            return self.norm(x, "model.norm") @ embeddings.T

    def attention(self, x, name, keys, values, position):
        normal = self.norm(x, f"{name}.input_layernorm")
        q, k, v = (
            self.linear(normal, f"{name}.self_attn.{part}_proj").reshape(-1, self.head_size)
            for part in "qkv"
        )
        q, k = (Rotary.step(part, self.cos[position], self.sin[position]) for part in (q, k))
        Copy.step(k, keys[position])
        Copy.step(v, values[position])
        groups = q.reshape(self.kv_heads, -1, self.head_size)
        scores = groups @ keys[: position + 1].transpose(1, 2, 0)
        shares = Softmax.step(scores, scale=self.head_size**-0.5)
        mixed = shares @ values[: position + 1].transpose(1, 0, 2)
        return self.linear(mixed.reshape(1, -1), f"{name}.self_attn.o_proj", x, keep_remainder=True)

    def mlp(self, x, name):
        normal = self.norm(x, f"{name}.post_attention_layernorm")
        gate = self.linear(normal, f"{name}.mlp.gate_proj", activation="silu")
        up = self.linear(normal, f"{name}.mlp.up_proj")
        return self.linear(gate * up, f"{name}.mlp.down_proj", x, keep_remainder=True)

    def norm(self, x, name):
        return RMSNorm.step(x, self.weights[f"{name}.weight"], epsilon=self.epsilon)

    def linear(self, x, name, *residual, **fields):
        return MatMul.step(x, self.weights[f"{name}.weight"].T, *residual, **fields)


def pretrained(length: int = 128) -> tuple[Llama, Tokenizer]:
    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_bytes())
    stored = load_file(hf_hub_download(MODEL, "model.safetensors"))
    tensors = {name: tensor.float().numpy() for name, tensor in stored.items()}
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    return Llama(config, tensors, length), tokenizer


def next_token(model: Llama, token: int, position: int) -> int:
    return int(model(np.array([token], np.int32), position=position).argmax())


def generate(model: Llama, prompt: list[int], count: int) -> Iterator[int]:
    """Decode greedily."""
    for position, token in enumerate(prompt[:-1]):
        next_token(model, token, position)
    token = prompt[-1]
    for position in range(len(prompt) - 1, len(prompt) - 1 + count):
        yield (token := next_token(model, token, position))


if __name__ == "__main__":
    format = sys.argv[1] if len(sys.argv) > 1 else "fp32"
    question = sys.argv[2] if len(sys.argv) > 2 else "Why is the sky blue?"
    model, tokenizer = pretrained()
    with IpuDevice(num_tiles=1, isa="2026.10", format=format):
        for token in generate(model, tokenizer.encode(PROMPT.format(question)).ids, 32):
            print(tokenizer.decode([token]), end="", flush=True)
    layers = model.last_profile.layers
    cycles, floor = sum(x.cycles for x in layers), sum(x.floor for x in layers)
    print(f"\n\nThe last token took {cycles:,} cycles, {cycles / floor:.2f} times the floor.")

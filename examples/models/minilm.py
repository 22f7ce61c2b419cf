"""Compare sentences with all-MiniLM-L6-v2, in the hardware's 8-bit format."""

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from ipu_graph import onnx

MODEL = "Xenova/all-MiniLM-L6-v2"
LENGTH = 128


def download() -> str:
    return hf_hub_download(MODEL, "onnx/model.onnx")


def tokenized(text: str) -> dict[str, np.ndarray]:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(LENGTH)
    tokenizer.enable_padding(length=LENGTH)
    tokens = tokenizer.encode(text)
    return {
        "input_ids": np.array([tokens.ids]),
        "attention_mask": np.array([tokens.attention_mask]),
        "token_type_ids": np.array([tokens.type_ids]),
    }


def pooled(states: np.ndarray, inputs: dict[str, np.ndarray]) -> np.ndarray:
    """Give the mean over the real tokens, with a length of 1."""
    mean = states[inputs["attention_mask"] > 0].mean(0)
    return mean / np.linalg.norm(mean)


if __name__ == "__main__":
    model = onnx.load(download(), format="nx8")
    texts = ("A man is eating bread.", "Someone has a sandwich.", "The train is late again.")
    first, *others = (pooled(model.run(x)[0], x) for x in map(tokenized, texts))
    for text, embedding in zip(texts[1:], others, strict=True):
        print(f"{first @ embedding:5.2f}  {texts[0]}  {text}")
    print(f"Each took {model.report().cycles:,} cycles.")

"""Write `resnet18.onnx`, with the weights of timm/resnet18.a1_in1k, and two photographs as inputs.

ipu model resnet18.onnx --input image=china.npy --format nx8 --compare --html report.html
"""

from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.torch import load_file
from sklearn.datasets import load_sample_image
from torch import nn

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PHOTOGRAPHS = ("china", "flower")


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn1(self.conv1(x)).relu()
        return (self.bn2(self.conv2(y)) + self.downsample(x)).relu()


class ResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(Block(max(width // 2, 64), width), Block(width, width))
            for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, 1000)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x = nn.functional.max_pool2d(self.bn1(self.conv1(image)).relu(), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


def pretrained() -> ResNet18:
    network = ResNet18().eval()
    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    network.load_state_dict(load_file(weights))
    return network


def photograph(name: str) -> np.ndarray:
    """Give one of scikit-learn's, as the network takes it: `[1, 3, 224, 224]`."""
    image = ImageOps.fit(Image.fromarray(load_sample_image(f"{name}.jpg")), (224, 224))
    pixels = (np.asarray(image) / 255 - MEAN) / DEVIATION
    return pixels.transpose(2, 0, 1)[None].astype(np.float32)


def export(file: Path, *, dynamo: bool = True) -> None:
    names = {"input_names": ["image"], "output_names": ["logits"]}
    example = torch.zeros(1, 3, 224, 224)
    torch.onnx.export(pretrained(), (example,), file, dynamo=dynamo, verbose=False, **names)


if __name__ == "__main__":
    export(Path("resnet18.onnx"))
    for name in PHOTOGRAPHS:
        np.save(f"{name}.npy", photograph(name))

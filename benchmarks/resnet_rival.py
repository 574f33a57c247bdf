"""Fine-tunes timm's ImageNet ResNet-18 in PyTorch: ten epochs of AdamW on 128x128 crops. Prints the test accuracy.

It is given every advantage that costs a line: pictures decoded once, and the channels-last layout.
"""

import json
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import safetensors.torch
import torch
from torch import nn

from keras_nin_lite.data.folders import from_folder
from keras_nin_lite.pictures.frame import Frame

EPOCHS = 10
BATCH = 32
STORED = 146
CROP = 128


class Block(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        stride = width // channels
        self.conv1 = nn.Conv2d(channels, width, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)
        halving = [nn.Conv2d(channels, width, 1, 2, bias=False), nn.BatchNorm2d(width)]
        self.downsample = nn.Sequential(*halving if stride > 1 else [])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


def resnet18(classes: int) -> nn.Module:
    network = nn.Sequential()
    stem = {"conv1": nn.Conv2d(3, 64, 7, 2, 3, bias=False), "bn1": nn.BatchNorm2d(64), "relu": nn.ReLU()}
    for name, layer in {**stem, "pool": nn.MaxPool2d(3, 2, 1)}.items():
        network.add_module(name, layer)
    for number, width in enumerate((64, 128, 256, 512), 1):
        network.add_module(f"layer{number}", nn.Sequential(Block(max(width // 2, 64), width), Block(width, width)))
    weights = safetensors.torch.load_file(huggingface_hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    network.load_state_dict({name: value for name, value in weights.items() if not name.startswith("fc.")})
    return nn.Sequential(network, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, classes))


def as_input(images: np.ndarray) -> torch.Tensor:
    standardised = (images - np.array([123.68, 116.78, 103.94], "float32")) / np.array([58.4, 57.1, 57.4], "float32")
    return torch.from_numpy(standardised).permute(0, 3, 1, 2)


def main(folder: str) -> None:
    dataset = from_folder(Path(folder))
    train = dataset.split("train", Frame((STORED, STORED)))
    network = resnet18(len(dataset.class_names)).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, EPOCHS * -(-len(train) // BATCH))
    rng = np.random.default_rng(0)
    for epoch in range(EPOCHS):
        for images, labels in train.sample(len(train), epoch).batches(BATCH):
            corners = rng.integers(STORED - CROP + 1, size=(len(images), 2))
            crops = [x[top : top + CROP, left : left + CROP] for x, (top, left) in zip(images, corners, strict=True)]
            batch = as_input(np.stack([crop[:, :: rng.choice([1, -1])] for crop in crops]))
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(batch), torch.from_numpy(labels).long()).backward()
            optimizer.step()
            schedule.step()
    network.eval()
    with torch.inference_mode():
        batches = dataset.batches("test", Frame((STORED, STORED)))
        right = np.concatenate([network(as_input(x)).argmax(1).numpy() == labels for x, labels in batches])
    print(json.dumps({"accuracy": right.mean()}))


if __name__ == "__main__":
    main(sys.argv[1])

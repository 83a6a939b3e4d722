"""A training step of ResNet-18, and the least operator, on the device against the CPU.

cuwhy run -- python benchmarks/training.py
"""

import copy
from collections.abc import Callable

import torch
from timing import best_seconds, slowdown
from torch import Tensor, nn

CLASSES = 1000


class Block(nn.Module):
    def __init__(self, channels: int, widens: bool) -> None:
        super().__init__()
        given, stride = (channels // 2, 2) if widens else (channels, 1)
        self.first = nn.Sequential(
            nn.Conv2d(given, channels, 3, stride, 1, bias=False), nn.BatchNorm2d(channels)
        )
        self.second = nn.Sequential(
            nn.Conv2d(channels, channels, 3, 1, 1, bias=False), nn.BatchNorm2d(channels)
        )
        projection = [nn.Conv2d(given, channels, 1, 2, bias=False), nn.BatchNorm2d(channels)]
        self.shortcut = nn.Sequential(*(projection if widens else []))

    def forward(self, images: Tensor) -> Tensor:
        return torch.relu(self.shortcut(images) + self.second(torch.relu(self.first(images))))


def resnet18() -> nn.Module:
    model = nn.Sequential(
        nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    )
    for channels in (64, 128, 256, 512):
        model.extend([Block(channels, widens=channels > 64), Block(channels, widens=False)])
    return model.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, CLASSES)])


def trainer(model: nn.Module, device: str) -> Callable[[Tensor, Tensor], float]:
    """The function takes one step on a copy of the model, and gives its loss."""
    model = copy.deepcopy(model).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)

    def step(images: Tensor, labels: Tensor) -> float:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def microseconds_to_add(device: str) -> float:
    values, count = torch.ones(8, device=device), 1000
    return best_seconds(lambda: all((values + 1) is not None for _ in range(count)), 15) / count * 1e6


def main() -> None:
    torch.manual_seed(0)
    batch, model = (torch.randn(8, 3, 224, 224), torch.randint(CLASSES, (8,))), resnet18()
    on_cpu, on_device = trainer(model, "cpu"), trainer(model, "cuda")
    ratio = slowdown(lambda: on_device(*batch), lambda: on_cpu(*batch), 3)
    torch.testing.assert_close(
        trainer(model, "cuda")(*batch), trainer(model, "cpu")(*batch), rtol=1e-3, atol=0
    )
    print(f"{'ResNet-18 step':20} {ratio:5.2f} times the CPU's time")
    device, cpu = microseconds_to_add("cuda"), microseconds_to_add("cpu")
    print(f"{'x + 1 on 8 elements':20} {device / cpu:5.1f} times the CPU's time ({device:.1f} microseconds)")


if __name__ == "__main__":
    main()

"""loops.py [fixed]: training loops as people write them. Each has late samples with a bad label."""

import json
import math
import sys

import torch
import torch.nn.functional as F
import torchvision
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, IterableDataset, TensorDataset, WeightedRandomSampler

FIXED = sys.argv[1:] == ["fixed"]
CLASSES = 5


def labelled(bad, count=2000):
    labels = torch.arange(count) % CLASSES
    if not FIXED:
        labels[list(bad)] = torch.tensor(list(bad.values()))
    return TensorDataset(torch.randn(count, 8), labels)


def new_model():
    return nn.Sequential(nn.Linear(8, 1024), nn.ReLU(), nn.Linear(1024, CLASSES)).cuda()


def scaled_and_accumulated():
    model, scaler, steps = new_model(), torch.amp.GradScaler(), []
    optimizer = torch.optim.AdamW(model.parameters())
    optimizer.register_step_post_hook(lambda *_: steps.append(1))
    for step, (inputs, labels) in enumerate(
        DataLoader(labelled({1500: 5, 1700: 7, 1900: 5}), 8, shuffle=True, num_workers=2)
    ):
        with torch.autocast("cuda"):
            loss = F.cross_entropy(checkpoint(model, inputs.cuda(), use_reentrant=False), labels.cuda())
        assert math.isfinite(loss.item()) and not loss.isnan().any()
        scaler.scale(loss).backward()
        if step % 8 == 7:
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), 1, error_if_nonfinite=True)
            scaler.step(optimizer)
            scaler.update()
    assert steps


def in_validation_with_early_stopping():
    model, best = torch.compile(new_model()), math.inf
    optimizer, training, validation = (
        torch.optim.SGD(model.parameters()),
        labelled({0: 0}),
        labelled({1234: 9}, 1300),
    )
    while best > 0.4:
        for inputs, _ in DataLoader(training, 16):
            model(inputs.cuda()).sum().backward()
            optimizer.step()
        with torch.no_grad():
            for inputs, labels in DataLoader(validation, 16):
                scores = model(inputs.cuda())
                best = min(best, F.cross_entropy(scores, labels.cuda()).item())
                assert 0 <= (scores.argmax(1).cpu() == labels).float().mean() <= 1


class Stream(IterableDataset):
    def __iter__(self):
        yield from labelled({1800: 6})


def streamed():
    model = new_model()
    for inputs, labels in DataLoader(Stream(), 8):
        F.cross_entropy(model(inputs.cuda()), labels.cuda()).backward()


def drawn_with_replacement():
    model, sampler = (
        new_model(),
        WeightedRandomSampler([1] * 64, 16, generator=torch.Generator().manual_seed(0)),
    )
    for inputs, labels in DataLoader(labelled({5: 11}, 64), 16, sampler=sampler):
        F.cross_entropy(model(inputs.cuda()), labels.cuda()).backward()


def counted_by_hand():
    model, loader = new_model(), DataLoader(labelled({70: 12}, 96), 8)
    batches = iter(loader)
    for _ in range(len(loader)):
        inputs, labels = next(batches)
        F.cross_entropy(model(inputs.cuda()), labels.cuda()).backward()


def in_pairs():
    model, loaders = (
        new_model(),
        [DataLoader(labelled({90: label}, 100), 16, shuffle=True) for label in (0, 13)],
    )
    for (first, _), (second, labels) in zip(*loaders):
        F.cross_entropy(model(first.cuda() + second.cuda()), labels.cuda()).backward()


def without_a_loader():
    model, (inputs, labels) = new_model(), labelled({90: 8}, 100).tensors
    for start in range(0, 100, 10):
        F.cross_entropy(
            model(inputs[start : start + 10].cuda()), labels[start : start + 10].cuda()
        ).backward()


def routed_and_sampled():
    gate, experts, inputs = new_model(), [new_model() for _ in range(CLASSES)], torch.randn(32, 8).cuda()
    weights, chosen = gate(inputs).softmax(-1).topk(2)
    mixed = torch.zeros(32, CLASSES).cuda()
    for number, expert in enumerate(experts):
        rows, ranks = torch.where(chosen == number)
        mixed.index_add_(0, rows, expert(inputs[rows]) * weights[rows, ranks, None])
    nn.Embedding(CLASSES, 2).cuda()(torch.multinomial(mixed.softmax(-1), 1))
    assert torch.equal(gate(inputs).cpu(), gate(inputs).cpu()) and torch.allclose(mixed, mixed * 1)
    F.binary_cross_entropy(mixed.sigmoid(), torch.ones_like(mixed))
    boxes = torch.cat([mixed[:, :2], mixed[:, :2] + mixed[:, 2:4].exp()], 1)
    assert len(boxes[torchvision.ops.nms(boxes, mixed[:, 4], 0.5)]) > 0


torch.manual_seed(0)
for job in (
    scaled_and_accumulated,
    in_validation_with_early_stopping,
    streamed,
    in_pairs,
    counted_by_hand,
    drawn_with_replacement,
    without_a_loader,
    routed_and_sampled,
):
    job()
print(json.dumps("finished"))

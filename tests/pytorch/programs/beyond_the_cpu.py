"""Calls that CUDA takes and the CPU does not, as they are."""

import contextlib

import torch
import torchvision

boxes = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2.1]]).cuda()
print(torchvision.ops.nms(boxes, torch.tensor([0.1, 0.9]).half().cuda(), 0.5).tolist())
with contextlib.suppress(RuntimeError):
    torch.ops.aten._padded_dense_to_jagged_forward(boxes[None], [torch.tensor([0, 1]).cuda()], 2)
with contextlib.suppress(RuntimeError):
    torch.quantize_per_tensor(boxes, 0.1, 0, torch.qint8).dequantize()

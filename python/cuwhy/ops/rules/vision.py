"""torchvision's operators."""

from __future__ import annotations

import torch
from torch import Tensor

from cuwhy.ops import errors
from cuwhy.ops.rules.table import (
    INDEX,
    Violation,
    from_to,
    read,
    required_by,
    unguarded,
    violation,
)

REGION_OPERATORS = ("roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool")


@required_by(*(f"torchvision::_{name}_backward" for name in REGION_OPERATORS))
def image_numbers(rois: Tensor, batch_size: int) -> Violation | None:
    """A box's first column is its image's number, which the kernel truncates to an integer."""
    if rois.dim() != 2 or rois.shape[1] != 5:
        return None
    numbers = read(rois)[:, 0].double()
    wrong = torch.zeros(rois.shape, dtype=torch.bool, device="cpu")
    wrong[:, 0] = ~((numbers > -1) & (numbers < batch_size))
    problem = f"was given a box in an image outside its batch of {batch_size}"
    found = violation(INDEX, problem, "boxes", rois, wrong, f"the valid images are {from_to(0, batch_size)}")
    if found:
        found.help = ["each row is (image, x1, y1, x2, y2), and images count from 0 within this batch"]
    return unguarded(found)


@required_by(*(f"torchvision::{name}" for name in REGION_OPERATORS))
def boxes_in_batch(input: Tensor, rois: Tensor) -> Violation | None:
    return image_numbers(rois, len(input)) if input.dim() == 4 else None


@required_by("torchvision::deform_conv2d")
def all_on_one_device(
    input: Tensor, weight: Tensor, offset: Tensor, mask: Tensor, use_mask: bool
) -> Violation | None:
    """The operator hands these to its kernel without looking at their devices."""
    tensors = {"input": input, "weight": weight, "offset": offset, **({"mask": mask} if use_mask else {})}
    device = next((tensor.device for tensor in tensors.values() if tensor.is_cuda), input.device)
    for name, tensor in tensors.items():
        if tensor.device != device:
            problem, expected = "was given tensors on different devices", f"the others are on {device}"
            found = Violation("wrong-device", problem, name, tensor, None, str(tensor.device), expected)
            found.help = [errors.MOVE_HELP]
            return unguarded(found)
    return None

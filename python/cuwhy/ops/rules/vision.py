"""torchvision's operators."""

from __future__ import annotations

import torch
from torch import Tensor

from cuwhy.native.facts import fact
from cuwhy.ops.rules.requirement import INDEX, Requirement, Requirements, from_to, unguarded, with_advice
from cuwhy.ops.rules.table import required_by

REGION_OPERATORS = ("roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool")


@required_by(*(f"torchvision::_{name}_backward" for name in REGION_OPERATORS))
def image_numbers(rois: Tensor, batch_size: int) -> Requirements:
    """A box's first column is its image's number, which the kernel truncates to an integer."""
    if rois.dim() != 2 or rois.shape[1] != 5:
        return []

    def offenders(values: Tensor) -> Tensor:
        numbers = values[:, 0].double()
        wrong = torch.zeros(rois.shape, dtype=torch.bool, device=values.device)
        wrong[:, 0] = ~((numbers > -1) & (numbers < batch_size))
        return wrong

    problem, expected = fact("box.outside", count=batch_size), fact("box.valid", range=from_to(0, batch_size))
    return with_advice(
        unguarded([Requirement(INDEX, problem, "boxes", rois, expected, offenders)]), fact("advice.box-rows")
    )


@required_by(*(f"torchvision::{name}" for name in REGION_OPERATORS))
def boxes_in_batch(input: Tensor, rois: Tensor) -> Requirements:
    return image_numbers(rois, len(input)) if input.dim() == 4 else []


@required_by("torchvision::deform_conv2d")
def all_on_one_device(
    input: Tensor, weight: Tensor, offset: Tensor, mask: Tensor, use_mask: bool
) -> Requirements:
    """The operator hands these to its kernel without looking at their devices."""
    tensors = {"input": input, "weight": weight, "offset": offset, **({"mask": mask} if use_mask else {})}
    device = next((tensor.device for tensor in tensors.values() if tensor.is_cuda), input.device)
    problem, expected = fact("devices.mixed"), fact("devices.others", device=str(device))
    elsewhere = [
        Requirement("wrong-device", problem, name, tensor, expected, value=str(tensor.device))
        for name, tensor in tensors.items()
        if tensor.device != device
    ]
    return with_advice(unguarded(elsewhere), fact("advice.move-to-device"))

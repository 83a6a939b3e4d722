"""Shapes that cuDNN refuses and PyTorch hands it all the same. It is off here, so they are warnings."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from cuwhy.compat import cudnn
from cuwhy.ops.rules.table import required_by, warn

LONGEST_AXIS = 65535
CUDNN_TYPES = (torch.float16, torch.float32, torch.float64)
BILINEAR = ZEROS = 0


def cudnn_version() -> int:
    """That PyTorch was built for, such as 90100; 0 for none. Asking the library itself would start it."""
    if not hasattr(torch._C, "_cudnn"):
        return 0
    major, minor, patch = torch._C._cudnn.getCompileVersion()
    return major * 10000 + minor * 100 + patch


def goes_to_cudnn(tensor: Tensor, since: int = 1) -> bool:
    return (
        cudnn.program.wants_it and tensor.is_cuda and tensor.dtype in CUDNN_TYPES and cudnn_version() >= since
    )


def warn_of_refusal(what: str, cause: str, value: int, remedy: str) -> None:
    warn(
        {
            "message": f"cuDNN refuses {what}",
            "causes": [
                {
                    "id": "launch-limits",
                    "confidence": "likely",
                    "message": cause,
                    "evidence": [{"value": str(value)}],
                }
            ],
            "notes": [
                "a GPU raises CUDNN_STATUS_NOT_SUPPORTED here, and wrongly suspects a non-contiguous input"
            ],
            "help": [f"{remedy}, or make this call under `torch.backends.cudnn.flags(enabled=False)`"],
        }
    )


@required_by("grid_sampler", "grid_sampler_2d")
def sampled_batch(input: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool) -> None:
    if input.dim() != 4 or len(input) <= LONGEST_AXIS or input.shape[1] > 1024 or input.numel() >= 2**31:
        return
    if interpolation_mode == BILINEAR and padding_mode == ZEROS and align_corners and goes_to_cudnn(input):
        cause = f"the batch has {len(input)} images, and its `grid_sample` takes at most {LONGEST_AXIS}"
        warn_of_refusal("a batch this large", cause, len(input), "split the batch")


def check_sequence(module: Any, sequence: Any) -> None:
    if isinstance(sequence, torch.nn.utils.rnn.PackedSequence):
        data, steps = sequence.data, len(sequence.batch_sizes)
    elif type(sequence) is Tensor and sequence.dim() in (2, 3):
        data, steps = sequence, sequence.shape[int(module.batch_first and sequence.dim() == 3)]
    else:
        return
    # With cuDNN 9, PyTorch went over to the calls that have this limit.
    if steps > LONGEST_AXIS and goes_to_cudnn(data, since=90000):
        cause = f"the sequence has {steps} steps, and from cuDNN 9 on an RNN takes at most {LONGEST_AXIS}"
        warn_of_refusal("a sequence this long", cause, steps, "feed it in pieces and carry the state over")


def watch_recurrent_modules() -> None:
    """Their operators only call others, so no rule sees a whole sequence. TorchScript compiles `forward`."""

    def call(module: Any, *args: Any, **kwargs: Any) -> Any:
        check_sequence(module, args[0] if args else kwargs.get("input"))
        return super(torch.nn.RNNBase, module).__call__(*args, **kwargs)

    torch.nn.RNNBase.__call__ = call

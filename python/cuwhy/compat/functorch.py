"""The tensors inside `vmap` and `torch.func.grad`. Importing this probes all that it uses."""

from __future__ import annotations

from torch import Tensor

from cuwhy.compat.names import private

KEY = "FuncTorchBatched"

is_wrapped = private("torch._C:_functorch.is_functorch_wrapped_tensor")
is_batched = private("torch._C:_functorch.is_batchedtensor")
without_transforms = private("torch._C:_DisableFuncTorch")
_inner = private("torch._C:_functorch.get_unwrapped")
_batch_dimension = private("torch._C:_functorch.maybe_get_bdim")


def all_of(tensor: Tensor) -> Tensor:
    while is_wrapped(tensor):
        tensor = _inner(tensor)
    return tensor


def first_of(tensor: Tensor) -> Tensor:
    """What the first call of a loop would get, in place of `vmap`. Call it without transforms."""
    if not is_wrapped(tensor):
        return tensor
    inner = first_of(_inner(tensor))
    return inner.select(_batch_dimension(tensor), 0) if is_batched(tensor) else inner

"""Keeps weights from being read or written, on the GPU and on the way there, and finds them for the count."""

from __future__ import annotations

import functools
import os
import re
import sys
import weakref
import zipfile
from typing import Any, Callable, Iterator

import torch
from torch import Tensor

from cuwhy.compat import dispatcher, modules, own_kernels
from cuwhy.ops.call import OpCall, Pipeline, proceed
from cuwhy.ops.intercept.dispatcher import Kernel
from cuwhy.provenance import containers, names
from cuwhy.scan import guessing, knowledge

# Smaller tensors cost nothing, and may be a table that the program really uses on the CPU.
LARGE = 1 << 16
LOADS_A_MODEL = re.compile(
    r"/(core_model_loading|modeling_utils|serialization)\.py$|/safetensors/|/accelerate/utils/modeling\.py$"
    r"|/torch/distributed/checkpoint/"
)

_modules: weakref.WeakValueDictionary[int, torch.nn.Module] = weakref.WeakValueDictionary()
# The large ones on the CPU, by their storage.
_on_host: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()


def is_large_parameter(tensor: Tensor) -> bool:
    if tensor.numel() < LARGE or not containers.is_plain(tensor):
        return False
    owner = _on_host.get(names.storage_address(tensor))
    return owner is not None and names.storage_address(owner) == names.storage_address(tensor)


def is_weight(source: Tensor) -> bool:
    """For a tensor on the CPU that is copied to the GPU."""
    if source.dtype in (torch.int64, torch.bool):
        return False
    if isinstance(source, torch.nn.Parameter) or is_large_parameter(source):
        return True
    callers = names.frames(sys._getframe()) if source.numel() >= LARGE else iter(())
    return any(LOADS_A_MODEL.search(frame.f_code.co_filename) for frame in callers)


def on_parameter(module: torch.nn.Module, _: str, parameter: Any) -> None:
    _modules[id(module)] = module
    if parameter is None or not containers.is_plain(parameter) or not parameter.is_floating_point():
        return
    knowledge.note(parameter, knowledge.WEIGHT)
    if not parameter.is_cuda and parameter.numel() >= LARGE:
        _on_host[names.storage_address(parameter)] = parameter


def all_members() -> Iterator[Tensor]:
    """The parameters and buffers of each module that has parameters."""
    return (each for module in list(_modules.values()) for each in modules.members_of(module))


def skip_initialization(call: OpCall) -> Any:
    tensor = call.arguments["self"]
    if not is_large_parameter(tensor):
        return proceed(call)
    guessing.clear_on_host(tensor)
    return tensor


def unless_large(initialize: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(initialize)
    def initialize_small(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return tensor if is_large_parameter(tensor) else initialize(tensor, *args, **kwargs)

    return initialize_small


def without_reading(conversion: Callable[[Tensor], Tensor], weight: Tensor) -> Tensor:
    """A large weight that is only given another type on the CPU becomes zeros, which take no memory."""
    if (
        containers.is_plain(weight)
        and not weight.is_cuda
        and weight.is_floating_point()
        and weight.numel() >= LARGE
    ):
        trial = conversion(weight.new_empty((1,) * weight.dim()))
        if trial.device == weight.device and trial.dtype is not weight.dtype:
            converted = torch.empty_like(weight, dtype=trial.dtype)
            guessing.clear_on_host(converted)
            _on_host[names.storage_address(converted)] = weight
            return converted
    return conversion(weight)


def convert(conversion: Callable[[Tensor], Tensor], tensor: Tensor) -> Tensor:
    """As `model.half()` does on the CPU."""
    return without_reading(conversion, tensor) if is_large_parameter(tensor) else conversion(tensor)


def adopt(parameter: Tensor, saved: Any) -> Any:
    """In place of a copy from a checkpoint, which would read it. Returns what is then copied onto itself."""
    if (
        not is_large_parameter(parameter)
        or not containers.is_plain(saved)
        or saved.is_cuda
        or saved.shape != parameter.shape
    ):
        return saved
    if saved.stride() == parameter.stride() and saved.dtype is parameter.dtype:
        parameter.data = saved.data
        _on_host[names.storage_address(parameter)] = parameter
    return parameter.data


def mapping_files(load: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(load)
    def load_mapped(f: Any, *args: Any, **kwargs: Any) -> Any:
        # A mapped file that the program then saves over would end it.
        if isinstance(f, (str, os.PathLike)) and zipfile.is_zipfile(f) and os.path.getsize(f) > 1 << 28:
            return load(os.fspath(f), *args, **{**kwargs, "mmap": True})
        return load(f, *args, **kwargs)

    return load_mapped


def install() -> None:
    torch.nn.modules.module.register_module_parameter_registration_hook(on_parameter)
    keep = own_kernels.keeper()
    with dispatcher.registrar("aten") as add:
        for name in ("aten::normal_", "aten::uniform_"):
            add(
                name,
                "CPU",
                Kernel(name, keep(name, "CPU"), lambda _: [Pipeline([], skip_initialization)]).run,
            )
    torch.nn.init.trunc_normal_ = unless_large(torch.nn.init.trunc_normal_)
    modules.around_conversions(convert)
    modules.before_loading(adopt)
    if torch.__version__ >= "2.1":
        torch.load = mapping_files(torch.load)

"""operator_without_ptx.py LIBRARY: an operator with a kernel from doubling.cu and a CPU implementation."""

import ctypes
import sys

import torch

kernels = ctypes.CDLL(sys.argv[1])


def twice_on_cuda(values):
    result = values.clone()
    kernels.twice(ctypes.c_void_p(result.data_ptr()), result.numel())
    return result


library = torch.library.Library("doubling", "DEF")
library.define("twice(Tensor values) -> Tensor")
library.impl("twice", lambda values: values * 2, "CPU")
library.impl("twice", twice_on_cuda, "CUDA")
print(torch.ops.doubling.twice(torch.tensor([1.0, 2.0]).cuda()).tolist())

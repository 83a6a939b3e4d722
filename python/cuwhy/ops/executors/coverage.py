"""Which operators run on the host."""

from __future__ import annotations

import enum

import torch

from cuwhy.compat import cudnn
from cuwhy.compat.dispatcher import has_kernel
from cuwhy.native import core
from cuwhy.native.facts import fact
from cuwhy.ops.call import OpCall, base_name, tensors_in
from cuwhy.ops.executors.implementations import table


class Share(enum.Enum):
    CLOSED_LIBRARIES = enum.auto()
    PRODUCTS_TOO = enum.auto()
    EVERYTHING = enum.auto()


SPARSE_KEYS = ("SparseCUDA", "SparseCsrCUDA")
KEYS = ("CUDA", *SPARSE_KEYS, "NestedTensorCUDA")

CONVOLUTIONS = {"convolution", "_convolution", "convolution_backward"}
PRODUCTS = {
    *("mm", "addmm", "_addmm_activation", "bmm", "baddbmm", "addbmm", "mv", "addmv", "dot", "vdot"),
    *CONVOLUTIONS,
}
# Where a GPU would use cuDNN, the limits of PyTorch's own kernels for these do not apply.
CUDNN_SERVES = {*CONVOLUTIONS, "grid_sampler_2d", "grid_sampler_2d_backward"}

# These only allocate, copy or describe memory.
LAUNCH_NOTHING = {
    *("empty", "empty_strided", "_efficientzerotensor", "resize", "set", "is_set_to", "record_stream"),
    *("view", "as_strided", "_reshape_alias", "unfold", "view_as_real", "view_as_complex"),
    *("_local_scalar_dense", "_fused_sdp_choice", "_pin_memory", "is_pinned"),
    *("_nested_view_from_buffer", "_nested_view_from_jagged"),
}
# These have one implementation for all devices, but it launches, differs by device or has preconditions.
COMMON_TO_ALL_DEVICES = {
    *(
        "copy_",
        "convolution",
        "_convolution",
        "embedding",
        "mode.values",
        "conj_physical_",
    ),
    *("ldexp.Tensor", "ldexp.out", "ldexp_", "kaiser_window", "kaiser_window.periodic", "kaiser_window.beta"),
}

# cuSOLVER, MAGMA, cuFFT and the parts of cuBLAS that we do not have.
CLOSED_PREFIXES = ("linalg_", "_linalg_", "_fft_", "cholesky", "_cholesky", "lu_solve", "_lu_with_info")
CLOSED = {"geqrf", "ormqr", "triangular_solve", "_int_mm"}
OPEN_LINEAR_ALGEBRA = {"linalg_vector_norm", "linalg_cross", "linalg_matrix_exp", "linalg__powsum"}

# The other sparse operators only pass their indices and values to dense ones.
SPARSE_IN_CUSPARSE = {
    *("addmm", "mm", "bmm", "baddbmm", "mv", "addmv", "hspmm", "sspaddmm", "add", "triangular_solve"),
    *("_sparse_sparse_matmul", "sparse_sampled_addmm"),
}
SPARSE_IN_KERNELS = {
    *("_coalesce", "mul", "index_select", "sparse_mask", "_sparse_mask_projection", "_sparse_sum_backward"),
    *("_sparse_softmax", "_sparse_log_softmax", "_sparse_csr_sum", "_sparse_csr_prod", "_to_dense"),
    *("_sparse_softmax_backward_data", "_sparse_log_softmax_backward_data"),
    *("_to_sparse", "_to_sparse_csr", "_to_sparse_csc", "_to_sparse_bsr", "_to_sparse_bsc"),
}
# nn.TransformerEncoder makes nested tensors by itself, for inference.
NESTED_IN_KERNELS = {
    "_transformer_encoder_layer_fwd",
    "_native_multi_head_attention",
    "to_padded_tensor",
    "bmm",
}


def runs_on_cpu(name: str, key: str) -> bool:
    keys = (key.replace("CUDA", "CPU"), "CompositeExplicitAutograd", "CompositeImplicitAutograd")
    return table.find(name) is not None or any(has_kernel(name, other) for other in keys)


def needs_closed_library(name: str) -> bool:
    base = base_name(name)
    return base in CLOSED or (base.startswith(CLOSED_PREFIXES) and base not in OPEN_LINEAR_ALGEBRA)


def brings_own_runtime(name: str) -> bool:
    """Such a library cannot even start on the virtual device. cuBLAS is a shim."""
    return needs_closed_library(name) and base_name(name) != "_int_mm"


def tell_if_cudnn_would_run(base: str) -> None:
    if cudnn.program.wants_it and (
        base in CUDNN_SERVES or base.startswith(("native_batch_norm", "_ctc_loss"))
    ):
        core.log_unchecked("cuDNN", fact("cudnn.off"), executed=True)


def goes_to_cudnn(call: OpCall) -> bool:
    tensors = tensors_in(list(call.arguments.values()))
    if call.signature.base_name in CONVOLUTIONS:
        return any(
            cudnn.would_serve(each) or (each.dtype is torch.bfloat16 and cudnn.program.wants_it)
            for each in tensors
        )
    return cudnn.would_serve_sampler(tensors[0], *map(call.arguments.get, cudnn.SAMPLER_OPTIONS))


def is_wanted(name: str, key: str, share: Share) -> bool:
    base = base_name(name)
    everything = share is Share.EVERYTHING
    if key in SPARSE_KEYS:
        return base in SPARSE_IN_CUSPARSE or (everything and base in SPARSE_IN_KERNELS)
    if key != "CUDA":
        return everything and base in NESTED_IN_KERNELS
    if everything:
        return base not in LAUNCH_NOTHING
    return needs_closed_library(name) or (share is Share.PRODUCTS_TOO and base in PRODUCTS)


def on_host(names: list[str], key: str, share: Share) -> list[str]:
    def has_own_kernel(name: str) -> bool:
        if key == "CUDA" and name.partition("::")[2] in COMMON_TO_ALL_DEVICES:
            return has_kernel(name, "CompositeExplicitAutograd")
        return has_kernel(name, key)

    return [
        name
        for name in names
        if is_wanted(name, key, share) and has_own_kernel(name) and runs_on_cpu(name, key)
    ]

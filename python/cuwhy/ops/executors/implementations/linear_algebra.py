"""Options of linear algebra that only CUDA has."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from cuwhy.ops.executors.implementations.table import implements

aten = torch.ops.aten
SVD_DRIVERS = (None, "gesvd", "gesvdj", "gesvda")


@implements("_linalg_svd", "_linalg_svd.U")
def singular_values(A: Tensor, full_matrices: bool, compute_uv: bool, driver: str | None = None) -> Any:
    if driver not in SVD_DRIVERS:
        raise RuntimeError(f"torch.linalg.svd: unknown svd driver {driver} in svd_cusolver computation.")
    return aten._linalg_svd(A, full_matrices, compute_uv)


@implements("linalg_lu_factor_ex", "linalg_lu_factor_ex.out")
def lu_factor(A: Tensor, pivot: bool, check_errors: bool) -> Any:
    with_pivots, pivots, info = aten.linalg_lu_factor_ex(A, check_errors=check_errors and pivot)
    if pivot:
        return with_pivots, pivots, info
    factors, count = with_pivots.copy_(A), min(A.shape[-2:])
    info.zero_()
    for step in range(count):
        diagonal, rest = factors[..., step, step], slice(step + 1, None)
        info.masked_fill_((diagonal == 0) & (info == 0), step + 1)
        factors[..., rest, step] /= torch.where(diagonal == 0, torch.ones_like(diagonal), diagonal).unsqueeze(
            -1
        )
        factors[..., rest, rest] -= factors[..., rest, step, None] * factors[..., step, None, rest]
    if check_errors:
        aten._linalg_check_errors(info, "torch.linalg.lu_factor_ex", is_matrix=A.dim() == 2)
    return factors, pivots.copy_(torch.arange(1, count + 1, device="cpu")), info


@implements("linalg_lu", "linalg_lu.out")
def lu(A: Tensor, pivot: bool) -> Any:
    if pivot:
        return aten.linalg_lu(A)
    return aten.lu_unpack(*lu_factor(A, pivot=False, check_errors=False)[:2], True, False)

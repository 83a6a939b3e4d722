"""The fused LSTM and GRU cells. Each keeps its gates in a workspace for the backward pass, as CUDA's does."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from cuwhy.ops.executors.implementations.table import implements, like, wide


def biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return wide(gates) if bias is None else wide(gates) + bias


@implements("_thnn_fused_lstm_cell")
def lstm_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    cx: Tensor,
    input_bias: Tensor | None,
    hidden_bias: Tensor | None,
) -> tuple[Tensor, ...]:
    gates = biased(input_gates, input_bias) + biased(hidden_gates, hidden_bias)
    admit, forget, candidate, emit = gates.chunk(4, 1)
    admit, forget, candidate, emit = admit.sigmoid(), forget.sigmoid(), candidate.tanh(), emit.sigmoid()
    cy = forget * cx + admit * candidate
    workspace = torch.cat([admit, forget, candidate, emit], 1)
    return tuple(like(result, cx) for result in (emit * cy.tanh(), cy, workspace))


@implements("_thnn_fused_lstm_cell_backward_impl")
def lstm_cell_backward(
    grad_hy: Tensor | None, grad_cy: Tensor | None, cx: Tensor, cy: Tensor, workspace: Tensor, has_bias: bool
) -> tuple[Any, ...]:
    if grad_hy is None and grad_cy is None:
        return None, None, None
    admit, forget, candidate, emit = wide(workspace).chunk(4, 1)
    squashed = wide(cy).tanh()
    from_hy = torch.zeros_like(squashed) if grad_hy is None else wide(grad_hy)
    cell = from_hy * emit * (1 - squashed * squashed) + (0 if grad_cy is None else grad_cy)
    gates = [
        cell * candidate * admit * (1 - admit),
        cell * cx * forget * (1 - forget),
        cell * admit * (1 - candidate * candidate),
        from_hy * squashed * emit * (1 - emit),
    ]
    grad_gates = torch.cat(gates, 1)
    return tuple(
        like(result, cx) for result in (grad_gates, cell * forget, grad_gates.sum(0) if has_bias else None)
    )


@implements("_thnn_fused_gru_cell")
def gru_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    hx: Tensor,
    input_bias: Tensor | None,
    hidden_bias: Tensor | None,
) -> tuple[Tensor, Tensor]:
    input_reset, input_update, input_new = biased(input_gates, input_bias).chunk(3, 1)
    hidden_reset, hidden_update, hidden_new = biased(hidden_gates, hidden_bias).chunk(3, 1)
    reset, update = (input_reset + hidden_reset).sigmoid(), (input_update + hidden_update).sigmoid()
    new = (input_new + reset * hidden_new).tanh()
    return like(new + update * (hx - new), hx), like(
        torch.cat([reset, update, new, wide(hx), hidden_new], 1), hx
    )


@implements("_thnn_fused_gru_cell_backward")
def gru_cell_backward(grad_hy: Tensor, workspace: Tensor, has_bias: bool) -> tuple[Any, ...]:
    reset, update, new, hx, hidden_new = wide(workspace).chunk(5, 1)
    grad_update = grad_hy * (hx - new) * update * (1 - update)
    grad_new = grad_hy * (1 - update) * (1 - new * new)
    grad_reset = grad_new * hidden_new * reset * (1 - reset)
    grad_input = torch.cat([grad_reset, grad_update, grad_new], 1)
    grad_hidden = torch.cat([grad_reset, grad_update, grad_new * reset], 1)
    biases = (grad_input.sum(0), grad_hidden.sum(0)) if has_bias else (None, None)
    return tuple(like(result, workspace) for result in (grad_input, grad_hidden, grad_hy * update, *biases))

"""The flash and memory-efficient attention operators. Tensors are [batch, head, position, feature]."""

from __future__ import annotations

import math
from typing import Any, Iterator

import torch
from torch import Tensor

from cuwhy.compat.tensors import fused_attention_on_cpu
from cuwhy.ops.executors import generators
from cuwhy.ops.executors.implementations.table import implements, like, wide

# The host holds at most about this many scores at a time, unless one head has more.
MOST_SCORES = 1 << 24
# The memory-efficient kernel pads its log-sum-exp to whole tiles.
TILE = 32


class Attention:
    def __init__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        bias: Tensor | None,
        dropout: float,
        seed: int,
        diagonal: int | None,
        scale: float | None,
    ) -> None:
        """With a `diagonal`, query i sees the keys up to i + diagonal."""
        self.group = query.shape[1] // max(key.shape[1], 1)
        self.query = wide(query)
        self.key, self.value = (wide(tensor).repeat_interleave(self.group, 1) for tensor in (key, value))
        self.shape = (*query.shape[:3], key.shape[2])
        self.bias = None if bias is None else bias.expand(self.shape)
        self.dropout, self.seed, self.diagonal = dropout, seed, diagonal
        self.scale = 1 / math.sqrt(query.shape[3]) if scale is None else scale

    def pieces(self) -> Iterator[tuple[Any, Tensor, Any]]:
        """Groups of heads: their index, scores and dropout factors."""
        batches, heads, queries, keys = self.shape
        head_step = max(1, MOST_SCORES // max(queries * keys, 1))
        batch_step = max(1, head_step // max(heads, 1))
        generator = generators.seeded(self.seed)
        for batch in range(0, batches, batch_step):
            for head in range(0, heads, head_step):
                part = (slice(batch, batch + batch_step), slice(head, head + head_step))
                scores = self.query[part] @ self.key[part].transpose(2, 3) * self.scale
                if self.bias is not None:
                    scores += self.bias[part]
                if self.diagonal is not None:
                    hidden = scores.new_ones((queries, keys), dtype=torch.bool).triu(self.diagonal + 1)
                    scores.masked_fill_(hidden, -math.inf)
                factors: Any = 1.0
                if self.dropout:
                    keep = 1 - self.dropout
                    factors = torch.empty_like(scores).bernoulli_(keep, generator=generator) / (keep or 1)
                yield part, scores, factors

    def forward(self) -> tuple[Tensor, Tensor]:
        output = self.query.new_empty((*self.shape[:3], self.value.shape[3]))
        log_sum_exp = self.query.new_empty(self.shape[:3])
        for part, scores, factors in self.pieces():
            totals = scores.logsumexp(3)
            # A query that sees no key gives zeros.
            probabilities = scores.softmax(3).masked_fill_((totals == -math.inf).unsqueeze(3), 0)
            output[part] = (probabilities * factors) @ self.value[part]
            log_sum_exp[part] = totals
        return output, log_sum_exp

    def backward(
        self, grad_out: Tensor, output: Tensor, log_sum_exp: Tensor, bias_needs_grad: bool = False
    ) -> tuple[Any, ...]:
        """Ring attention gives a part of the keys, with the output and the log-sum-exp over all of them."""
        grad_out = wide(grad_out)
        projections = (grad_out * wide(output)).sum(3, keepdim=True)
        grad_query, grad_key, grad_value = map(torch.empty_like, (self.query, self.key, self.value))
        grad_bias = self.query.new_empty(self.shape) if bias_needs_grad else None
        for part, scores, factors in self.pieces():
            # PyTorch keeps none if only the bias needs a gradient.
            totals = log_sum_exp[part][..., : self.shape[2]] if log_sum_exp.numel() else scores.logsumexp(3)
            probabilities = (scores - totals.unsqueeze(3)).exp_().masked_fill_(scores == -math.inf, 0)
            grad_value[part] = (probabilities * factors).transpose(2, 3) @ grad_out[part]
            weighted = grad_out[part] @ self.value[part].transpose(2, 3) * factors * probabilities
            grad_scores = weighted - probabilities * projections[part]
            grad_query[part] = grad_scores @ self.key[part] * self.scale
            grad_key[part] = grad_scores.transpose(2, 3) @ self.query[part] * self.scale
            if grad_bias is not None:
                grad_bias[part] = grad_scores
        grad_key, grad_value = (grad.unflatten(1, (-1, self.group)).sum(2) for grad in (grad_key, grad_value))
        return grad_query, grad_key, grad_value, grad_bias


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    dropout: float,
    seed: int,
    diagonal: int | None,
    scale: float | None,
) -> tuple[Tensor, Tensor]:
    """The output and the log-sum-exp. The CPU's own fused kernel serves the plainest calls, and is faster."""
    sees_all = diagonal is None or diagonal >= key.shape[2] - 1
    is_plain = (
        not dropout and bias is None and (sees_all or diagonal == 0) and query.shape[3] == value.shape[3]
    )
    if fused_attention_on_cpu is None or not is_plain or 0 in (query.numel(), key.numel()):
        return Attention(query, key, value, bias, dropout, seed, diagonal, scale).forward()
    if sees_all:
        # The heads that share a key are so many more queries of it.
        grouped = wide(query).reshape(*key.shape[:2], -1, query.shape[3])
        output, log_sum_exp = fused_attention_on_cpu(grouped, wide(key), wide(value), scale=scale)
        return output.reshape(query.shape), log_sum_exp.reshape(query.shape[:3])
    key, value = (wide(each).repeat_interleave(query.shape[1] // key.shape[1], 1) for each in (key, value))
    return fused_attention_on_cpu(wide(query), key, value, 0.0, True, scale=scale)


def new_seed(dropout: float) -> int:
    return generators.next_seed(generators.current.device) if dropout else 0


def integer(value: int) -> Tensor:
    return torch.full((), value, dtype=torch.int64, device="cpu")


def heads_last(tensor: Tensor, model: Tensor) -> Tensor:
    """Laid out in memory as [batch, position, head, feature], as the memory-efficient kernel writes."""
    return like(tensor, model).transpose(1, 2).contiguous().transpose(1, 2)


def flash_diagonal(query: Tensor, key: Tensor, is_causal: bool) -> int | None:
    return key.shape[2] - query.shape[2] if is_causal else None


@implements("_scaled_dot_product_flash_attention")
def flash(
    query: Tensor, key: Tensor, value: Tensor, dropout_p: float, is_causal: bool, scale: float | None = None
) -> tuple[Any, ...]:
    seed = new_seed(dropout_p)
    diagonal = flash_diagonal(query, key, is_causal)
    output, log_sum_exp = attend(query, key, value, None, dropout_p, seed, diagonal, scale)
    output = torch.empty_like(query).copy_(output)
    random_state = torch.tensor([seed, 0], device="cpu"), integer(0)
    return (output, log_sum_exp, None, None, query.shape[2], key.shape[2], *random_state, query.new_empty(0))


@implements("_scaled_dot_product_flash_attention_backward")
def flash_backward(
    grad_out: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    out: Tensor,
    logsumexp: Tensor,
    dropout_p: float,
    is_causal: bool,
    philox_seed: Tensor,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    diagonal = flash_diagonal(query, key, is_causal)
    attention = Attention(query, key, value, None, dropout_p, int(philox_seed[0]), diagonal, scale)
    gradients = zip((query, key, value), attention.backward(grad_out, out, logsumexp))
    return tuple(torch.empty_like(tensor).copy_(gradient) for tensor, gradient in gradients)


@implements("_scaled_dot_product_efficient_attention")
def efficient(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | None,
    compute_log_sumexp: bool,
    dropout_p: float,
    is_causal: bool,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    seed = new_seed(dropout_p)
    output, log_sum_exp = attend(
        query, key, value, attn_bias, dropout_p, seed, 0 if is_causal else None, scale
    )
    if compute_log_sumexp:
        log_sum_exp = torch.constant_pad_nd(log_sum_exp, (0, -query.shape[2] % TILE), math.inf)
    else:
        log_sum_exp = log_sum_exp.new_empty((*query.shape[:2], 0))
    return heads_last(output, query), log_sum_exp, integer(seed), integer(0)


@implements("_scaled_dot_product_efficient_attention_backward")
def efficient_backward(
    grad_out_: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | None,
    out: Tensor,
    logsumexp: Tensor,
    philox_seed: Tensor,
    dropout_p: float,
    grad_input_mask: list[bool],
    is_causal: bool,
    scale: float | None = None,
) -> tuple[Any, ...]:
    if grad_out_ is None:
        return None, None, None, None
    diagonal = 0 if is_causal else None
    attention = Attention(query, key, value, attn_bias, dropout_p, int(philox_seed), diagonal, scale)
    bias_needs_grad = attn_bias is not None and grad_input_mask[3]
    *gradients, grad_bias = attention.backward(grad_out_, out, logsumexp, bias_needs_grad)
    return (*(heads_last(gradient, query) for gradient in gradients), like(grad_bias, attn_bias))

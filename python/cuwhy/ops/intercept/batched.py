"""`vmap` joins a batch of embedding tables into one, and moves each id to its table's rows. An id past the
end of its table then reads the next table, so the rule has to be tested before that.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from cuwhy.compat import dispatcher, functorch, own_kernels
from cuwhy.compat.dynamo import untraced
from cuwhy.compat.features import tell_of_loss
from cuwhy.compat.tensors import without_torch_function
from cuwhy.native.facts import fact
from cuwhy.ops.call import OpCall, Pipeline
from cuwhy.ops.schema import Schema
from cuwhy.provenance.containers import is_plain

NAME = "aten::embedding"


def install(pipeline: Pipeline, in_graphs: bool) -> None:
    """`pipeline` only tests: its call computes nothing."""
    batching_rule, schema = own_kernels.keeper()(NAME, functorch.KEY), Schema(NAME)

    @untraced
    def embedding(weight: Tensor, indices: Tensor, *args: Any, **kwargs: Any) -> Any:
        with without_torch_function(), functorch.without_transforms(), torch.no_grad():
            tables, ids = functorch.all_of(weight), functorch.all_of(indices)
            if tables.is_cuda and tables.dim() > weight.dim():
                has_values = is_plain(tables) and is_plain(ids)
                if has_values and (in_graphs or not torch.cuda.is_current_stream_capturing()):
                    arguments = {"weight": functorch.first_of(weight), "indices": ids}
                    pipeline.run(OpCall(schema, arguments, lambda _: None))
                elif type(ids) is not Tensor or ids.numel():
                    tell_of_loss(fact("feature.batched-tables"), fact("vmap.only-eager"))
        return batching_rule(weight, indices, *args, **kwargs)

    with dispatcher.registrar("aten") as register:
        register(NAME, functorch.KEY, embedding)

"""The pipelines of built-in operators under `cuwhy scan`."""

from __future__ import annotations

import functools
from typing import Sequence

from torch import Tensor

from cuwhy.compat import cuda, dispatcher, own_kernels
from cuwhy.native import core
from cuwhy.native.facts import fact
from cuwhy.ops.call import OpCall, Pipeline, proceed
from cuwhy.ops.executors import coverage
from cuwhy.ops.executors.skipping import skipping
from cuwhy.ops.intercept.dispatcher import Kernel
from cuwhy.ops.rules.table import rules_for
from cuwhy.ops.schema import Schema
from cuwhy.scan import bad_samples

READS_A_SCALAR = "aten::_local_scalar_dense"


def tell_of_graph(call: OpCall) -> None:
    core.log_unchecked(fact("scan.graphs"), fact("scan.graphs-skipped"), executed=True)


def test_rules(call: OpCall) -> None:
    tensors = [(name, value) for name, value in call.arguments.items() if isinstance(value, Tensor)]
    bad_samples.breaks_a_rule(call, rules_for(call.signature.base_name, call.signature.parameters), tensors)


AROUND_FUNCTIONS = Pipeline([test_rules], proceed)


def build(is_dense: bool, schema: Schema) -> Sequence[Pipeline]:
    """One for each of the core's thread modes: eager, capturing and dry."""
    operator = skipping(schema, is_dense)
    coverage.tell_if_cudnn_would_run(schema.base_name)
    in_graph = Pipeline(
        [tell_of_graph] if rules_for(schema.base_name, schema.parameters) else [], operator.in_graph
    )
    return Pipeline([], operator.run), in_graph, Pipeline([], operator.within_dry_call)


def register(namespace: str) -> None:
    keep = own_kernels.keeper()
    names = [name for name in cuda.operator_names() if name.startswith(namespace + "::")]
    with dispatcher.registrar(namespace) as add:
        for key in coverage.KEYS:
            is_dense = key == "CUDA"
            chosen = coverage.on_host(names, key, coverage.Share.EVERYTHING)
            for name in chosen + [READS_A_SCALAR] * (is_dense and namespace == "aten"):
                own_kernel = keep(name, key) if is_dense else None
                add(
                    name,
                    key,
                    Kernel(name, own_kernel, functools.partial(build, is_dense), core.thread_mode).run,
                )

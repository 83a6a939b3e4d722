"""The pipelines of built-in operators under `cuwhy run`."""

from __future__ import annotations

import functools
from importlib import import_module
from typing import Sequence

from cuwhy.boot.options import like_hardware
from cuwhy.compat import cuda, dispatcher
from cuwhy.compat.features import feature
from cuwhy.native import core
from cuwhy.native.facts import fact
from cuwhy.ops.call import Observer, OpCall, Pipeline, base_name, proceed
from cuwhy.ops.executors import coverage, cpu, dry, graphs
from cuwhy.ops.intercept.dispatcher import Kernel, has_preconditions
from cuwhy.ops.observers import preconditions
from cuwhy.ops.rules.table import rules_for
from cuwhy.ops.schema import Schema
from cuwhy.provenance.lineage.history import remembering
from cuwhy.provenance.lineage.operators import FOLLOWED_IN_KERNELS


def tell_of_unchecked_values(call: OpCall) -> None:
    """While a graph is captured, no kernel has run, so there are no values to check."""
    core.log_unchecked(call.signature.name, fact("graph.no-preconditions"), executed=True)


def build(key: str, on_host: bool, graphs_hold_kernels: bool, schema: Schema) -> Sequence[Pipeline]:
    """One for each of the core's thread modes: eager, capturing and dry."""
    has_rules = bool(rules_for(schema.base_name, schema.parameters))
    observers: list[Observer] = [preconditions.enforce] if has_rules else []
    as_kernel_in_graph = Pipeline([tell_of_unchecked_values] if has_rules else [], proceed)
    followed = remembering if key == "CUDA" and not like_hardware() else lambda _, execute: execute
    coverage.tell_if_cudnn_would_run(schema.base_name)
    if not on_host:
        return Pipeline(observers, followed(schema, proceed)), as_kernel_in_graph, Pipeline([], proceed)
    if key in coverage.SPARSE_KEYS:
        observers.append(preconditions.enforce_sparse_structure)
    host = cpu.host_operator(schema, is_dense=key == "CUDA")
    is_closed = coverage.needs_closed_library(schema.name)
    in_graph = Pipeline([], functools.partial(graphs.capture, host, observers))
    return (
        Pipeline(observers, followed(schema, host.run)),
        as_kernel_in_graph if graphs_hold_kernels and not is_closed else in_graph,
        Pipeline([], proceed if dry.can_run(schema, key == "CUDA") else dry.stop),
    )


def is_watched(name: str) -> bool:
    """Of the operators that run as kernels."""
    is_followed = base_name(name) in FOLLOWED_IN_KERNELS and "out" not in name and name.startswith("aten::")
    return (
        has_preconditions(name)
        or name == "aten::copy_"
        or (is_followed and dispatcher.has_kernel(name, "CUDA"))
    )


def register(namespace: str, share: coverage.Share) -> None:
    keep = None
    # A recorder would take a dry call's launches for work.
    if not like_hardware():
        with feature(fact("feature.dry-calls"), is_check=True):
            keep = import_module("cuwhy.compat.own_kernels").keeper()
    runs_kernels = keep is not None and share is not coverage.Share.EVERYTHING
    names = [name for name in cuda.operator_names() if name.startswith(namespace + "::")]
    with dispatcher.registrar(namespace) as add:
        for key in coverage.KEYS:
            is_dense = key == "CUDA"
            on_host = set(coverage.on_host(names, key, share))
            checked = set(filter(is_watched, names)) if runs_kernels and is_dense else set()
            for name in on_host | checked:
                own_kernel = keep(name, key) if keep is not None and is_dense else None
                # Only so does a kernel get a Python number just as PyTorch would pass it.
                keeps_numbers = name not in on_host and dispatcher.takes_numbers(name[6:].partition(".")[0])
                if keeps_numbers:
                    own_kernel = import_module("cuwhy.compat.own_kernels").mover().keep(name, key)
                pipelines = functools.partial(build, key, name in on_host, runs_kernels and is_dense)
                add(name, key, Kernel(name, own_kernel, pipelines, core.thread_mode, not keeps_numbers).run)

"""repeated.py CASE [fixed]: a fault after many launches like it. The line to blame has the case's name."""

import sys
import threading

import torch
import torch.nn.functional as F

table = torch.ones(4, 4).cuda()
good, bad = torch.tensor([1]).cuda(), torch.tensor([1 if "fixed" in sys.argv else 1 << 26]).cuda()
TURNS = [good] * 40 + [bad]


def look_up(ids):
    return table.index_select(0, ids)


def another_caller():
    for ids in TURNS:
        look_up(good)
        look_up(ids)  # another_caller


def another_operator():
    for ids in TURNS:
        function, arguments = (
            (torch.embedding, (table, ids)) if ids is bad else (torch.index_select, (table, 0, ids))
        )
        function(*arguments)  # another_operator


def recycled_code():
    """Each code object is freed before the next is made, which then gets its address."""
    for turn, ids in enumerate(TURNS):
        names = {"look_up": look_up, "ids": ids}
        exec(compile("look_up(ids)", f"turn_{turn}", "exec"), names)  # recycled_code


def late_backward():
    weights = table.clone().requires_grad_()
    for ids in TURNS:
        first, second = good.clone(), good.clone()
        total = F.embedding(first, weights).sum()  # forward
        total = total + F.embedding(second, weights).sum()
        first.data.copy_(ids)
        total.backward()  # late_backward


class Permuted(torch.autograd.Function):
    """Only its backward pass launches anything."""

    @staticmethod
    def forward(context, values, ids):
        context.ids = ids
        return values.view_as(values)

    @staticmethod
    def backward(context, gradient):
        return gradient.index_select(0, context.ids), None  # without_a_launch


def without_a_launch():
    permuted = Permuted.apply(torch.ones(1).cuda().requires_grad_(), bad - 1)
    table.add_(1)
    permuted.sum().backward()


def beside_another_pass():
    """A second thread enters `backward()`, on the CPU, while the GPU's pass runs."""
    started, joined, ended = threading.Event(), threading.Event(), threading.Event()

    def on_cpu():
        started.wait()
        doubled = torch.ones(1, requires_grad=True) * 2
        doubled.register_hook(lambda _: (joined.set(), ended.wait(5), None)[2])
        doubled.backward()  # innocent

    threading.Thread(target=on_cpu).start()
    ids = good.clone()
    picked = table[0].clone().requires_grad_().gather(0, ids)  # beside_another_pass
    picked.register_hook(lambda _: (started.set(), joined.wait(), None)[2])
    ids.data.copy_(bad)
    try:
        picked.sum().backward()
    finally:
        ended.set()


globals()[sys.argv[1]]()
torch.cuda.synchronize()

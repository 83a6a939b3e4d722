"""values.py CASE: bad values that no batch holds. The line to blame has the case's name."""

import contextlib
import ctypes
import sys
import time

import torch


def large_and_strided():
    """More elements than are saved, and the first bad one far from both ends."""
    ids = torch.zeros(600, 2000, dtype=torch.int32)
    ids[500, 700], ids[7, 1900] = 12, 11
    torch.nn.functional.embedding(ids.cuda().t(), torch.ones(10, 1).cuda())  # large_and_strided


def at_a_late_replay():
    table, ids = torch.ones(4, 2).cuda(), torch.tensor([0, 1]).cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        rows = table[ids]  # at_a_late_replay
    for _ in range(4):
        graph.replay()
        rows.sum().item()
        ids.add_(1)


def after_a_refusal():
    table = torch.ones(3, 3).cuda()
    with contextlib.suppress(RuntimeError):
        table.gather(0, torch.tensor([7]).cuda())
    torch.cuda.synchronize()
    table.gather(0, torch.tensor([[0, 5]]).cuda())  # after_a_refusal


def refused_and_idle():
    with contextlib.suppress(RuntimeError):
        torch.ones(3, 3).cuda().gather(0, torch.tensor([7]).cuda())
    time.sleep(2)


def passes_among_others():
    for later in (1, 4, 2):
        ids = torch.tensor([1]).cuda()
        rows = torch.nn.Embedding(4, 2).cuda()(ids)
        ids.data.fill_(later)
        rows.sum().backward()


def passes_and_idles():
    passes_among_others()
    torch.cuda.synchronize()
    time.sleep(2)


def beside_an_earlier_launch():
    global tl
    import triton
    import triton.language as tl

    @triton.jit
    def wait_for(flag):
        while tl.load(flag, volatile=True) == 0:
            pass

    table, ids = torch.ones(4, 2).cuda(), torch.tensor([5]).cuda()
    flag = torch.zeros(1, dtype=torch.int32).pin_memory()
    # A GPU loads a kernel only when no other is running.
    table.index_select(0, ids * 0).sum().item()
    with torch.cuda.stream(torch.cuda.Stream()):
        wait_for[(1,)](flag)
        torch.cuda.current_stream().query()
    with torch.cuda.stream(torch.cuda.Stream()):
        table.index_select(0, ids)  # beside_an_earlier_launch
    torch.cuda.synchronize()


def narrow_floats():
    torch.bernoulli(torch.tensor([0.5, 0.25, -1.5], dtype=torch.bfloat16).cuda())  # narrow_floats


def at_a_late_call():
    table = torch.ones(4, 2).cuda()
    for ids in torch.arange(6).cuda().unfold(0, 2, 1):
        table[ids]  # at_a_late_call


def with_a_smaller_table():
    ids = torch.tensor([0, 3]).cuda()
    for rows in (4, 4, 3):
        torch.ones(rows, 2).cuda().index_select(0, ids)  # with_a_smaller_table


def with_other_strides():
    table, ids = torch.ones(3, 3).cuda(), torch.tensor([0, 1, 0, 2, 9, 0]).cuda()
    for each in (ids[:3], ids[::2]):
        table.index_select(0, each)  # with_other_strides


def with_another_dimension():
    table, ids = torch.ones(5, 3).cuda(), torch.tensor([0, 4]).cuda()
    for dim in (0, 0, 1):
        table.index_select(dim, ids)  # with_another_dimension


def after_repeated_refusals():
    """The later refusals are of a planned call."""
    table = torch.ones(3, 3).cuda()
    for _ in range(3):
        with contextlib.suppress(RuntimeError):
            table.gather(0, torch.tensor([7]).cuda())
        torch.cuda.synchronize()
    for last in (1, 2, 5):
        table.gather(0, torch.tensor([[0, last]]).cuda())  # after_repeated_refusals


def just_after_a_refusal():
    """Nothing waits in between, so the refused call's test is still under way."""
    table, refused, ids = torch.ones(3, 3).cuda(), torch.tensor([7]).cuda(), torch.tensor([[0, 5]]).cuda()
    with contextlib.suppress(RuntimeError):
        table.gather(0, refused)
    table.gather(0, ids)  # just_after_a_refusal


def negated_view():
    torch.nn.functional.binary_cross_entropy(torch.tensor([-0.5j]).cuda().conj().imag, torch.ones(1).cuda())


def captured_once_planned():
    table, ids = torch.ones(4, 2).cuda(), torch.tensor([0, 1]).cuda()
    table.index_select(0, ids)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        table.index_select(0, ids)  # captured_once_planned
    ids.mul_(6)
    graph.replay()


def first_called_by_another():
    """`embedding` has tested the ids of the `index_select` that it calls, but not those of the next."""
    table, ids = torch.ones(4, 2).cuda(), torch.tensor([0, 1]).cuda()
    for _ in range(2):
        torch.nn.functional.embedding(ids, table)
    table.index_select(0, ids * 8)  # first_called_by_another


def outside_python():
    """Prints how many functions of Python run beneath each call."""
    table = torch.ones(4, 2).cuda()
    for ids in torch.arange(5).cuda().unfold(0, 2, 1):
        events = []
        sys.setprofile(lambda frame, event, argument, events=events: events.append(event))
        table.index_select(0, ids)  # outside_python
        sys.setprofile(None)
        print(events.count("call"))


def once_given_twice():
    table, ids = torch.ones(3, 3).cuda(), torch.tensor([0, 1]).cuda()
    for rows in (ids, ids + 2):
        table[rows, ids]  # once_given_twice


def one_of_two_operators():
    """Both are called from one line, and from equally deep in the stack."""
    table, source = torch.ones(4).cuda(), torch.ones(2).cuda()
    for name, last in [("index_copy_", 1), ("scatter", 1), ("index_copy_", 1), ("scatter", 7)]:
        getattr(torch.Tensor, name)(table, 0, torch.tensor([0, last]).cuda(), source)


def by_jiterator():
    """PyTorch compiles this kernel at run time."""
    large = torch.empty(1 << 23, device="cuda")
    if "fixed" not in sys.argv:
        ctypes.CDLL("libcuda.so.1").cuMemFree_v2(ctypes.c_void_p(large.data_ptr()))
    torch.special.i1(large[:4])  # by_jiterator


globals()[sys.argv[1]]()
torch.cuda.synchronize()

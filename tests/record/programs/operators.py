"""operators.py CASE [fixed]: faults without a DataLoader. The line to blame has the case's name."""

import ctypes
import sys

import torch
import torch.nn.functional as F

FAR = 1 << 26
FIXED = len(sys.argv) > 2


def library_call():
    matrix = torch.ones(2, 2).cuda()
    if not FIXED:
        # A view whose memory has gone back to the driver.
        large = torch.empty(1 << 23, device="cuda")
        matrix = large[:4].view(2, 2)
        ctypes.CDLL("libcuda.so.1").cuMemFree_v2(ctypes.c_void_p(large.data_ptr()))
    return torch.mm(matrix, matrix)  # library_call


def second_stream():
    table, ids = torch.ones(4, 4).cuda(), torch.tensor([1 if FIXED else FAR]).cuda()
    with torch.cuda.stream(torch.cuda.Stream()):
        return torch.index_select(table, 0, ids)  # second_stream


def backward():
    table, ids = torch.ones(4, 4).cuda().requires_grad_(), torch.tensor([1]).cuda()
    total = F.embedding(ids, table).sum()  # forward
    ids.data.fill_(1 if FIXED else FAR)
    total.backward()  # backward


def convolution():
    torch.backends.cudnn.benchmark = True
    images = torch.arange(48.0).view(1, 3, 4, 4).cuda().to(memory_format=torch.channels_last)[:, :, 1:]
    weights = torch.ones(1, 1, 1, 1).cuda().expand(2, 3, 2, 2)
    print(F.conv2d(images, weights, stride=(1, 2)).sum().item())


def left_as_it_is():
    """The caching allocator, graphs and the compilers."""
    model = torch.nn.Sequential(torch.nn.Embedding(5, 3)).cuda()
    ids, loss = torch.tensor([1, 2]).cuda(), torch.nn.CrossEntropyLoss()
    expected = loss(model(ids), ids)
    assert torch.cuda.memory_reserved() == 2 << 20
    assert torch.jit.script(loss)(torch.jit.script(model)(ids), ids) == expected
    if hasattr(torch, "compile"):
        compiled = torch.compile(lambda: loss(model(ids), ids), backend="eager", fullgraph=True)
        assert compiled() == expected
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doubled = ids * 2
    graph.replay()
    assert doubled.tolist() == [2, 4]


result = globals()[sys.argv[1]]()
torch.cuda.synchronize()  # innocent

"""library_rules.py [fixed]: what cuDNN and CUDA graphs ask of a program. A comment marks each case's line."""

import sys

import torch
import torch.nn.functional as F
from cases import collector, run_each

CASES, case = collector()
FIXED = sys.argv[1:] == ["fixed"]


@case
def long_sequence():
    # The wrong width ends the call before its 65,536 steps.
    sequence = torch.zeros(65535 if FIXED else 65536, 1, 2, device="cuda")
    try:
        torch.nn.GRU(1, 1).cuda()(sequence)  # long_sequence
    except RuntimeError as error:
        assert "input_size" in str(error)


@case
def many_sampled_images():
    images, grid = torch.zeros(65536, 1, 1, 1).cuda(), torch.zeros(65536, 1, 1, 2).cuda()
    with torch.backends.cudnn.flags(enabled=not FIXED):
        F.grid_sample(images, grid, align_corners=True)  # many_sampled_images


@case
def wait_in_capture():
    values = torch.ones(4).cuda()
    try:
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            values.sum() if FIXED else values.nonzero()  # wait_in_capture
    except RuntimeError as error:
        assert not FIXED and "captur" in str(error)


@case
def temporary_on_other_gpu():
    values, graph = torch.ones(4).cuda(), torch.cuda.CUDAGraph()
    kept = torch.zeros(4, device="cuda:1")
    with torch.cuda.graph(graph):
        (kept if FIXED else torch.empty(4, device="cuda:1")).copy_(values * 2)  # temporary_on_other_gpu
    graph.replay()
    torch.cuda.synchronize()


@case
def index_in_graph():
    table, ids, graph = torch.ones(4).cuda(), torch.tensor([3]).cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        table.gather(0, ids)  # index_in_graph
    ids += not FIXED
    graph.replay()


@case
def released_in_graph():
    values, graph = torch.ones(4).cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values.sum()  # released_in_graph
    values = values if FIXED else None
    graph.replay()


@case
def misaligned_attention():
    query, mask = (
        torch.ones(1, 1, 8, 8).cuda(),
        torch.ones(68).cuda()[4 if FIXED else 1 :][:64].view(1, 1, 8, 8),
    )
    F.scaled_dot_product_attention(query, query, query, mask)  # misaligned_attention


run_each(CASES)

"""Each collective between two ranks, also in the forms that NCCL takes and Gloo does not."""

import torch
import torch.distributed as dist


def gpu(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, device="cuda")


def lists(tensors):
    return [tensor.tolist() for tensor in tensors]


def check_reductions(rank):
    for operation, expected in [("SUM", 8), ("AVG", 4), ("MAX", 6), ("PRODUCT", 12)]:
        value = gpu([2, 6][rank], torch.bfloat16)
        dist.all_reduce(value, getattr(dist.ReduceOp, operation))
        assert value.item() == expected
    flags = gpu([True, rank == 0, False], torch.bool)
    assert dist.all_reduce(flags, async_op=True).get_future().wait()[0].is_cuda
    assert flags.view(torch.uint8).tolist() == [1, 1, 0]
    value = gpu([rank + 1])
    dist.reduce(value, dst=1)
    assert value.item() == [1, 3][rank]
    share = gpu([0, 0])
    dist.reduce_scatter_tensor(share, gpu([[1, 2], [3, 4]]) * (rank + 1))
    assert share.tolist() == [[3, 6], [9, 12]][rank]
    dist.reduce_scatter(share, [gpu([1, rank]), gpu([2, rank])])
    assert share.tolist() == [[2, 1], [4, 1]][rank]


def check_movements(rank):
    value = gpu([[1, 2], [3, 4 + rank]], torch.int64)
    dist.broadcast(value, src=1)
    assert value.tolist() == [[1, 2], [3, 5]]
    stacked = gpu([[0, 0], [0, 0]])
    dist.all_gather_into_tensor(stacked, gpu([rank, 7]))
    assert stacked.tolist() == [[0, 7], [1, 7]]
    stacked[rank] = 8 + rank
    dist.all_gather_into_tensor(stacked, stacked[rank])
    assert stacked.tolist() == [[8, 8], [9, 9]]
    uneven = [gpu([0]), gpu([0, 0])]
    dist.all_gather(uneven, gpu([5 + rank] * (rank + 1)))
    assert lists(uneven) == [[5], [6, 6]]
    pair = [gpu([0]), gpu([0])]
    dist.all_to_all(pair, [gpu([10 + rank]), gpu([20 + rank])])
    assert lists(pair) == [[[10], [11]], [[20], [21]]][rank]
    received = gpu([0] * [2, 4][rank])
    dist.all_to_all_single(received, gpu([1, 2, 3]) * (rank + 1), [rank + 1] * 2, [1, 2])
    assert received.tolist() == [[1, 2], [2, 3, 4, 6]][rank]
    dist.gather(gpu([rank + 30]), pair if rank == 0 else None, dst=0)
    value = gpu([0])
    dist.scatter(value, pair[::-1] if rank == 0 else None, src=0)
    assert value.item() == 31 - rank
    objects = [None, None]
    dist.all_gather_object(objects, {"rank": rank}, group=dist.new_group([0, 1]))
    assert objects == [{"rank": 0}, {"rank": 1}]


def check_pairs(rank):
    value = gpu([0])
    operations = [dist.P2POp(dist.isend, gpu([rank + 40]), 1 - rank), dist.P2POp(dist.irecv, value, 1 - rank)]
    for work in dist.batch_isend_irecv(operations):
        work.wait()
    assert value.item() == 41 - rank
    (dist.send if rank == 0 else dist.recv)(value, 1 - rank)
    assert value.item() == 41


def check_coalescing(rank):
    first, second, received = gpu([1]), gpu([2, 3]), gpu([0])
    with dist._coalescing_manager(device=first.device):
        dist.all_reduce(first)
        dist.all_reduce(second)
    with dist._coalescing_manager(device=first.device):
        dist.irecv(received, 1 - rank)
        dist.isend(gpu([rank + 50]), 1 - rank)
    assert lists([first, second, received]) == [[2], [4, 6], [51 - rank]]


def check_graph(rank):
    value, graph = gpu([0, 0]), torch.cuda.CUDAGraph()
    work = dist.all_reduce(value, async_op=True)
    while not work.is_completed():
        pass
    value += 1
    with torch.cuda.graph(graph):
        dist.all_reduce(value, async_op=True).wait()
        doubled = value * 2
    for step in range(2):
        value.fill_(rank + step)
        graph.replay()
        assert doubled.tolist() == [2 + 4 * step] * 2


def check_all(rank):
    check_graph(rank)
    check_reductions(rank)
    check_movements(rank)
    check_pairs(rank)
    check_coalescing(rank)
    print("collectives agree\n", end="", flush=True)

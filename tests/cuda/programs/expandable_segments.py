"""Trains on the GPU and on the CPU, while PyTorch's allocator maps and unmaps pages."""

import copy

import torch

MIB = 1 << 20


def train(model, inputs, targets):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    losses = []
    for _ in range(4):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(inputs), targets)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        torch.cuda.empty_cache()
    return torch.tensor(losses)


torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 4))
inputs, targets = torch.randn(8, 16), torch.randint(4, (8,))
on_gpu = copy.deepcopy(model).cuda()
torch.testing.assert_close(train(on_gpu, inputs.cuda(), targets.cuda()), train(model, inputs, targets))

# Pages are 20 MiB, so these straddle them, and freeing the middle one leaves a hole.
blocks = [torch.full((45 * MIB // 4,), value, dtype=torch.int32, device="cuda") for value in (1, 2, 3)]
free = torch.cuda.mem_get_info()[0]
del blocks[1]
torch.cuda.empty_cache()
assert torch.cuda.mem_get_info()[0] > free
blocks.append(blocks[0] + blocks[1])
assert [block.cpu().unique_consecutive().tolist() for block in blocks] == [[1], [3], [4]]

static = inputs.cuda()
graph = torch.cuda.CUDAGraph()
with torch.no_grad():
    with torch.cuda.graph(graph):
        outputs = on_gpu(static)
    static.copy_(inputs * 2)
    graph.replay()
    torch.testing.assert_close(outputs.cpu(), model(inputs * 2))

segments = torch.cuda.memory_snapshot()
assert len(segments) > 2
assert all(segment["is_expandable"] for segment in segments)
print("finished")

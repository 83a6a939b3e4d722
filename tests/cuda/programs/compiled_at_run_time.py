"""compiled_at_run_time.py CASE [fixed]: what PyTorch and Triton build or load as the program runs."""

import sys

import torch

FIXED = sys.argv[2:] == ["fixed"]
torch.manual_seed(0)


def operators():
    """PyTorch builds these with NVRTC."""
    x = torch.rand(100) + 0.5
    for operator in (torch.erfinv, torch.lgamma, torch.prod, lambda z: torch.complex(z, z).abs()):
        argument = x - 0.5 if operator is torch.erfinv else x
        torch.testing.assert_close(operator(argument.cuda()).cpu(), operator(argument), rtol=1e-4, atol=1e-5)


def triton_kernel():
    from triton_kernels import double_values

    x = torch.arange(100.0).cuda()
    out = torch.empty_like(x)
    double_values[(2,)](x, out, len(x) if FIXED else len(x) + 1, block=64)  # launch
    assert out.tolist() == list(range(0, 200, 2))


def triton_race():
    from triton_kernels import shift_down

    shift_down[(1,)](torch.zeros(640).cuda(), FIXED)


def triton_product():
    from triton_kernels import multiply

    a, b = torch.randint(-3, 4, (2, 32, 32)).half()
    out = torch.empty(32, 32, device="cuda")
    multiply[(1,)](a.cuda(), b.cuda(), out, size=32)
    assert torch.equal(out.cpu(), a.float() @ b.float())


def compiled():
    def loss(x, weight):
        return torch.softmax(torch.relu(x @ weight), -1).square().sum()

    x, weight = torch.randn(8, 16), torch.randn(16, 24, requires_grad=True)
    on_gpu = weight.detach().cuda().requires_grad_()
    loss(x, weight).backward()
    torch.compile(loss)(x.cuda(), on_gpu).backward()
    torch.testing.assert_close(on_gpu.grad.cpu(), weight.grad, rtol=1e-3, atol=1e-4)


def compiled_by_workers():
    from torch._inductor.async_compile import AsyncCompile

    AsyncCompile.wait_pool_ready()
    assert AsyncCompile.use_process_pool()
    compiled()


def compiled_into_graphs():
    def loss(x):
        return x.sin().square().sum()

    compiled_loss = torch.compile(loss, mode="reduce-overhead")
    # The sine of a large number uses a local array, which Triton addresses with 32 bits.
    for x in torch.randn(3, 16) * 1e6:
        on_gpu = x.cuda().requires_grad_()
        compiled_loss(on_gpu).backward()
        torch.testing.assert_close(on_gpu.grad.cpu(), (2 * x).sin(), rtol=1e-3, atol=1e-4)


def compiled_lookup():
    def look_up(table, ids):
        return table[ids] * 2

    ids = torch.tensor([1, 9 if FIXED else 10]).cuda()
    assert torch.compile(look_up)(torch.ones(10, 4).cuda(), ids).sum().item() == 16


def graph():
    layer = torch.nn.Linear(4, 3)
    inputs = torch.randn(3, 2, 4)
    with torch.no_grad():
        expected = layer(inputs).relu() + 1
        layer.cuda()
        static = inputs[0].cuda()
        layer(static)
        captured = torch.cuda.CUDAGraph()
        with torch.cuda.graph(captured):
            result = layer(static).relu() + 1
        for given, wanted in zip(inputs, expected):
            static.copy_(given)
            captured.replay()
            torch.testing.assert_close(result.cpu(), wanted)


def profiled():
    with torch.profiler.profile() as profile:
        torch.ones(3).cuda().neg()
    assert "aten::neg" in [event.name for event in profile.events()]


def correct():
    """Several at once, since importing takes longer than any of them."""
    for case in (operators, graph, triton_product):
        case()


globals()[sys.argv[1]]()

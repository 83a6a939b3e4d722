"""For `--checks nan`. A comment marks each line whose infinity or NaN has an effect."""

import torch
import torch.nn.functional as F
from cases import collector, run_each

CASES, case = collector()


class Gate(torch.nn.Module):
    def forward(self, values):
        return values * values  # overflow_in_a_module


@case
def overflow_in_a_module():
    model = torch.nn.Sequential(torch.nn.Identity(), Gate(), torch.nn.Softmax(0))
    model(torch.tensor([1.0, 300.0]).half().cuda()).argmax()


@case
def in_the_backward_pass():
    weight = torch.nn.Parameter(torch.zeros(3).cuda())
    root = weight.sqrt()  # in_the_backward_pass
    root.sum().backward()
    torch.optim.SGD([weight], 0.1).step()


@case
def in_the_optimiser():
    weight = torch.nn.Parameter(torch.ones(3).half().cuda())
    weight.grad = torch.zeros_like(weight)
    torch.optim.Adam([weight]).step()  # in_the_optimiser


@case
def in_a_loss():
    (torch.zeros(2).cuda() - 1).log().sum().item()  # in_a_loss


@case
def downwards_in_the_optimiser():
    weight = torch.nn.Parameter(torch.full((3,), -6e4).half().cuda())
    weight.grad = torch.full_like(weight, 6e4)
    torch.optim.SGD([weight], 1).step()  # downwards_in_the_optimiser


@case
def minus_infinity_as_a_factor():
    features = torch.tensor([[1.0, float("-inf")]]).half().cuda()
    (features @ -torch.ones(2, 1).half().cuda()).cpu()  # minus_infinity_as_a_factor


@case
def from_an_infinite_scalar():
    scores = torch.ones(3).half().cuda() * float("inf")
    scores.cpu()
    scores.softmax(0).cpu()  # from_an_infinite_scalar


@case
def a_large_mask_as_a_factor():
    values = torch.ones(200_000).cuda()
    values[-1:].fill_(float("-inf"))
    (values * -2.0 + 1).cpu()  # a_large_mask_as_a_factor


@case
def masks_are_meant():
    mask = torch.full((4, 4), float("-inf"), device="cuda").triu(1)
    scores = torch.randn(4, 4).cuda()
    (scores + mask).softmax(-1).cpu()
    scores.masked_fill(mask < 0, float("-inf")).log_softmax(-1).cpu()
    scores.masked_fill(mask < 0, float("inf")).cpu()


@case
def masked_out_again():
    counts = torch.tensor([0.0, 2.0]).cuda()
    torch.where(counts > 0, counts / counts, 0).sum().item()


@case
def scaled_gradients_may_overflow():
    layer = torch.nn.Linear(2, 2).cuda()
    optimizer, scaler = torch.optim.SGD(layer.parameters(), 0.1), torch.amp.GradScaler(init_scale=2.0**30)
    with torch.autocast("cuda"):
        loss = F.mse_loss(layer(torch.ones(1, 2).cuda()), torch.ones(1, 2).cuda())
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    assert not torch.nn.utils.clip_grad_norm_(layer.parameters(), 1).cpu().isfinite()
    scaler.step(optimizer)


torch.manual_seed(0)
run_each(CASES)

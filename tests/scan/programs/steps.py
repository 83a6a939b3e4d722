"""steps.py [empty-box]: loads the checkpoint of its fortieth step."""

import sys

import torch
from torch.utils.data import DataLoader

boxes = torch.tensor([[0.0, 0, 10, 10], [5, 5, 9, 9]]).repeat(40, 1)
boxes[51, 2] = 5 if sys.argv[1:] else 9
boxes[0, 2] = 1
model = torch.nn.Linear(4, 1).cuda()
for step, batch in enumerate(DataLoader(boxes, 2), 1):
    assert (batch[:, 2:] > batch[:, :2]).all()
    model(batch.cuda()).sum().backward()
    torch.save(model.state_dict(), f"{step}.pt")
torch.load("40.pt")

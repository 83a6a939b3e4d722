"""Prints where a warning of the backward pass is from, and the frames of an error in it."""

import os
import traceback
import warnings

import torch

weight = torch.ones(2, device="cuda", requires_grad=True)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    (weight * weight).sum().backward(create_graph=True)
print(*{os.path.basename(each.filename) for each in caught if "create_graph" in str(each.message)})

try:
    torch.ones(()).backward()
except RuntimeError as error:
    print(*[each.name for each in traceback.extract_tb(error.__traceback__)])

"""Saves a model of 2 GiB, and loads it in other types. Prints the most memory that the process has held."""

import resource

import torch
from transformers import LlamaConfig, LlamaForCausalLM

config = LlamaConfig(num_hidden_layers=4)
with torch.device("cuda"):
    model = LlamaForCausalLM(config).bfloat16()
model.save_pretrained("saved")
torch.save(model.state_dict(), "saved.pt")
model = LlamaForCausalLM.from_pretrained("saved", dtype=torch.float32)
model.load_state_dict(torch.load("saved.pt", map_location="cpu"))
model.half().cuda()(torch.tensor([[1, 2, 3]]).cuda())
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)

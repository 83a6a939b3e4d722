"""compiled_gpt2.py MODEL: three steps under torch.compile, with Inductor's compile workers up."""

import json
import sys

import torch
from torch._inductor.async_compile import AsyncCompile
from transformers import AutoModelForCausalLM, AutoTokenizer

torch.manual_seed(0)
batch = AutoTokenizer.from_pretrained(sys.argv[1])("The kernel read past the end of", return_tensors="pt")
model = AutoModelForCausalLM.from_pretrained(sys.argv[1]).eval()
on_cpu = model(**batch, labels=batch.input_ids).loss.item()

compiled, batch = torch.compile(model.cuda()), batch.to("cuda")
AsyncCompile.wait_pool_ready()
assert AsyncCompile.use_process_pool()
optimizer, losses = torch.optim.AdamW(model.parameters(), 2e-5), []
for _ in range(3):
    loss = compiled(**batch, labels=batch.input_ids).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    losses.append(loss.item())
print(json.dumps({"cpu": on_cpu, "cuda": losses}))

"""fine_tune.py ROWS.jsonl [loader-only]: one epoch of a Llama with 6.7 billion parameters."""

import json
import sys

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader


def collate(rows: list) -> dict:
    ids = pad_sequence([torch.tensor(row["input_ids"]) for row in rows], batch_first=True)
    return {"input_ids": ids, "attention_mask": (ids != 0).long(), "labels": ids.masked_fill(ids == 0, -100)}


def train(loader: DataLoader) -> None:
    from transformers import AutoModelForCausalLM, LlamaConfig

    with torch.device("cuda"):
        model = AutoModelForCausalLM.from_config(LlamaConfig(use_cache=False), dtype=torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    for batch in loader:
        loss = model(**{name: tensor.cuda() for name, tensor in batch.items()}).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if not torch.isfinite(loss):
            raise SystemExit(f"the loss is {loss.item()}")


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        batches = DataLoader([json.loads(line) for line in file], batch_size=4, collate_fn=collate)
    if "loader-only" in sys.argv:
        print(sum(1 for _ in batches), "batches")
    else:
        train(batches)

"""with_trainer.py FOLDER [fixed]: Trainer under accumulation. Sample 13 has a label that the model lacks."""

import sys

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

torch.manual_seed(0)
ids = torch.randint(0, 40, (48, 8))
labels = ids.clone()
labels[13, 5] = 39 if "fixed" in sys.argv else 41
model = GPT2LMHeadModel(
    GPT2Config(vocab_size=40, n_positions=8, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0)
)
settings = TrainingArguments(
    sys.argv[1],
    per_device_train_batch_size=2,
    gradient_accumulation_steps=12,
    num_train_epochs=1,
    report_to=[],
    save_strategy="no",
    disable_tqdm=True,
)
samples = [{"input_ids": row, "labels": label} for row, label in zip(ids, labels)]
Trainer(model, settings, train_dataset=samples).train()  # trainer

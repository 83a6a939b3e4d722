"""frameworks.py [fixed]: Trainer with LoRA, Lightning and PyTorch Geometric, each with a bad sample."""

import json
import sys

import datasets
import lightning
import peft
import torch
import torch.nn.functional as F
import transformers
from torch.utils.data import DataLoader, TensorDataset

FIXED = sys.argv[1:] == ["fixed"]


def trainer():
    with open("rows.jsonl", "w") as file:
        for row in range(600):
            ids = [64 if row == 555 and not FIXED else 5, *torch.randint(64, (7,)).tolist()]
            print(json.dumps({"input_ids": ids, "labels": ids}), file=file)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=64, **sizes)).save_pretrained("base")
    model = peft.get_peft_model(
        transformers.AutoModelForCausalLM.from_pretrained("base", device_map="cuda"),
        peft.LoraConfig(task_type="CAUSAL_LM"),
    )
    rows = datasets.load_dataset("json", data_files="rows.jsonl")["train"]
    settings = transformers.TrainingArguments(
        "out",
        num_train_epochs=3,
        gradient_accumulation_steps=2,
        eval_strategy="steps",
        push_to_hub=True,
        report_to=[],
        disable_tqdm=True,
    )
    transformers.Trainer(
        model, settings, train_dataset=rows.select(range(500)), eval_dataset=rows.select(range(500, 600))
    ).train()
    assert (
        model.generate(input_ids=torch.tensor([[3, 4]]).cuda(), max_new_tokens=3, do_sample=True).shape[1] > 2
    )


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 3)

    def training_step(self, batch, _):
        return self.layer(batch[0]).sum()

    def validation_step(self, batch, _):
        self.log("loss", F.cross_entropy(self.layer(batch[0]), batch[1]))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def with_lightning():
    labels = torch.arange(900) % 3
    labels[777] = 0 if FIXED else 4
    loaders = [DataLoader(TensorDataset(torch.ones(900, 2), each), 8) for each in (labels % 3, labels)]
    stopping = lightning.pytorch.callbacks.EarlyStopping("loss")
    lightning.Trainer(max_epochs=3, callbacks=[stopping], enable_progress_bar=False).fit(
        Classifier(), *loaders
    )


def graphs():
    if not hasattr(torch.jit, "script"):
        torch.jit.script = lambda thing: thing
    from torch_geometric import data, loader

    items = [
        data.Data(x=torch.zeros(4, 1), edge_index=torch.tensor([[0, 1, 2], [1, 2, 3]])) for _ in range(320)
    ]
    items[100].edge_index[1, 2] = 3 if FIXED else 4
    for batch in loader.DataLoader(items, 32, shuffle=True):
        batch = batch.to("cuda")
        batch.x[batch.edge_index[1]]


torch.manual_seed(0)
for job in (trainer, with_lightning, graphs):
    job()

"""library_jobs.py [fixed]: small jobs on libraries that bring kernels or a training loop of their own."""

import sys

import bitsandbytes
import torch
import transformers
from cases import collector, run_each
from liger_kernel.transformers import LigerCrossEntropyLoss, LigerFusedLinearCrossEntropyLoss

CASES, case = collector()
FIXED = sys.argv[1:] == ["fixed"]


def labels_of_eight():
    """Past the end of its own row, the first is still inside the logits."""
    return torch.tensor([7 if FIXED else 11, 0, -100, 3]).cuda()


@case
def fused_loss():
    scores, labels = torch.randn(4, 8).cuda(), labels_of_eight()
    loss = LigerCrossEntropyLoss()(scores.clone(), labels)
    torch.testing.assert_close(loss, torch.nn.functional.cross_entropy(scores, labels))


@case
def fused_linear_loss():
    weight = torch.randn(8, 16).cuda().requires_grad_()
    LigerFusedLinearCrossEntropyLoss()(weight, torch.randn(4, 16).cuda(), labels_of_eight()).backward()


@case
def quantized_layer():
    plain = torch.nn.Linear(64, 8)
    layer = bitsandbytes.nn.Linear4bit(64, 8, quant_type="nf4")
    layer.load_state_dict(plain.state_dict())
    values = torch.randn(4, 64)
    scores = layer.cuda()(values.cuda())
    torch.testing.assert_close(scores.cpu(), plain(values), atol=0.25, rtol=0)
    torch.nn.functional.cross_entropy(scores, labels_of_eight())


@case
def trainer():
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = transformers.BertForSequenceClassification(
        transformers.BertConfig(vocab_size=9, num_labels=8, **sizes)
    )
    rows = [{"input_ids": [1, 2, 3], "labels": label} for label in labels_of_eight().tolist()]
    settings = transformers.TrainingArguments(
        "out", num_train_epochs=1, report_to=[], save_strategy="no", disable_tqdm=True
    )
    transformers.Trainer(model, settings, train_dataset=rows).train()


torch.manual_seed(0)
run_each(CASES)

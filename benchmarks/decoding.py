"""Greedy decoding, whose shapes change at each step, on the device against the CPU.

cuwhy run -- python benchmarks/decoding.py
"""

import copy
import statistics
import time
from typing import Any

import torch
from transformers import AutoModelForCausalLM, GPT2Config, LlamaConfig

NEW_TOKENS = 12
ROUNDS = 9
MODELS = {
    "GPT-2, 124M": GPT2Config(),
    "Llama, 135M": LlamaConfig(
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        vocab_size=49152,
        tie_word_embeddings=True,
    ),
    "Llama, 5M": LlamaConfig(
        hidden_size=256,
        intermediate_size=688,
        num_hidden_layers=4,
        num_attention_heads=4,
        vocab_size=8192,
        tie_word_embeddings=True,
    ),
}


def seconds_to_decode(model: Any, prompt: torch.Tensor) -> float:
    lengths = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}
    start = time.perf_counter()
    model.generate(prompt.to(model.device), pad_token_id=0, **lengths).tolist()
    return time.perf_counter() - start


def main() -> None:
    torch.manual_seed(0)
    for name, config in MODELS.items():
        on_cpu = AutoModelForCausalLM.from_config(config).eval()
        on_device = copy.deepcopy(on_cpu).cuda()
        # Each round starts past the lengths that the earlier ones have seen, so that its shapes are new.
        prompts = [torch.randint(3, 1000, (1, 8 + turn * NEW_TOKENS)) for turn in range(ROUNDS)]
        ratios = [seconds_to_decode(on_device, each) / seconds_to_decode(on_cpu, each) for each in prompts]
        print(f"decoding, {name:12} {statistics.median(ratios):5.2f} times the CPU's time", flush=True)


if __name__ == "__main__":
    main()

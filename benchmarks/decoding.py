"""Greedy decoding with a small Llama, whose shapes change at each step, on the device against the CPU.

cuwhy run -- python benchmarks/decoding.py
"""

import copy
import statistics
import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM

NEW_TOKENS = 24
MODELS = {
    "135M parameters": {
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_hidden_layers": 30,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "vocab_size": 49152,
    },
    "5M parameters": {
        "hidden_size": 256,
        "intermediate_size": 688,
        "num_hidden_layers": 4,
        "num_attention_heads": 4,
        "vocab_size": 8192,
    },
}


def seconds_to_decode(model: LlamaForCausalLM, prompt: torch.Tensor) -> float:
    start = time.perf_counter()
    model.generate(
        prompt.to(model.device), min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS, pad_token_id=0
    ).tolist()
    return time.perf_counter() - start


def main() -> None:
    torch.manual_seed(0)
    for name, sizes in MODELS.items():
        on_cpu = LlamaForCausalLM(LlamaConfig(tie_word_embeddings=True, **sizes)).eval()
        on_device = copy.deepcopy(on_cpu).cuda()
        # Each round starts past the lengths that the earlier ones have seen, so that its shapes are new.
        prompts = [torch.randint(3, 1000, (1, 8 + turn * NEW_TOKENS)) for turn in range(5)]
        ratios = [
            seconds_to_decode(on_device, prompt) / seconds_to_decode(on_cpu, prompt) for prompt in prompts
        ]
        print(f"decoding, {name:16} {statistics.median(ratios):5.2f} times the CPU's time", flush=True)


if __name__ == "__main__":
    main()

"""What the benchmarks of PyTorch time. The host is the bottleneck in each, so all that a hook costs shows."""

import functools

import torch
from transformers import LlamaConfig, LlamaForCausalLM


class Workloads:
    def __init__(self):
        torch.manual_seed(0)
        with torch.device("cuda"):
            sizes = dict(hidden_size=768, intermediate_size=2048, num_attention_heads=12, num_key_value_heads=4)
            self.llama = LlamaForCausalLM(LlamaConfig(num_hidden_layers=12, **sizes)).half().eval()
            self.prompt = torch.randint(32000, (1, 32))
            layers = [(torch.nn.LayerNorm(256), torch.nn.Linear(256, 256), torch.nn.GELU()) for _ in range(8)]
            model = torch.nn.Sequential(torch.nn.Embedding(1000, 256), *(each for layer in layers for each in layer))
            self.tokens = tokens = torch.randint(256, (512,))
        self.optimiser = torch.optim.AdamW(model.parameters())
        self.loss = torch.compile(lambda: torch.nn.functional.cross_entropy(model(tokens), tokens))

    def generate(self, count):
        self.llama.generate(self.prompt, max_new_tokens=count, min_new_tokens=count, do_sample=True, pad_token_id=0)

    def train(self):
        self.optimiser.zero_grad()
        self.loss().backward()
        self.optimiser.step()

    @functools.cached_property
    def second_stream(self):
        return torch.cuda.Stream()

    def generate_beside_a_stream(self, count):
        with torch.cuda.stream(self.second_stream):
            self.tokens.sum()
        self.generate(count)

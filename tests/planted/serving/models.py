"""Whole models. The cases named healthy_* have no bug, and look for false alarms."""

import os

import torch
from case import case, main


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=4096, hidden_size=512, intermediate_size=1024, num_hidden_layers=4, num_attention_heads=8
    )
    return LlamaForCausalLM(config).cuda().bfloat16()


@case
def gpt2_context_overflow(bug):
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(n_layer=2, n_positions=128, n_embd=256, n_head=4)).cuda()

    def step(length):
        ids = torch.randint(50257, (4, length), device="cuda")
        loss = model(ids, labels=ids).loss
        loss.backward()
        return loss.item()

    def evaluate(length):
        return model(torch.randint(50257, (4, length), device="cuda")).logits.mean().item()  # BUG

    return step(128) > 0 and evaluate(130 if bug else 128) < 100


@case
def healthy_fsdp_offload(bug):
    import torch.distributed as dist
    from torch.distributed.fsdp import CPUOffloadPolicy, fully_shard

    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    model = llama()
    model.gradient_checkpointing_enable()
    for part in (*model.model.layers, model):
        fully_shard(part, offload_policy=CPUOffloadPolicy())
    optimizer = torch.optim.AdamW(model.parameters())
    data = torch.utils.data.DataLoader(torch.randint(4096, (16, 128)), batch_size=4, pin_memory=True)
    for ids in data:
        ids = ids.cuda(non_blocking=True)
        loss = model(ids, labels=ids).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    dist.destroy_process_group()
    return bool(loss.isfinite())


@case
def offloaded_cache(bug):
    """The bug is in transformers 5.17: its prefetch does not wait for the offload. A slow GPU makes it show."""
    from transformers import DynamicCache

    model, ids = llama(), torch.randint(4096, (2, 32), device="cuda")
    cache = DynamicCache(config=model.config, offloading=True)
    if not bug:
        prefetch = cache.prefetch

        def ordered_prefetch(*arguments):
            cache.prefetch_stream.wait_stream(torch.cuda.current_stream())
            prefetch(*arguments)

        cache.prefetch = ordered_prefetch
    options = {"max_new_tokens": 12, "do_sample": False, "pad_token_id": 0}
    plain = model.generate(ids, **options)
    model.model.layers[0].register_forward_pre_hook(lambda *_: torch.cuda._sleep(100000000))
    return torch.equal(plain, model.generate(ids, past_key_values=cache, **options))  # BUG


@case
def healthy_flex_attention(bug):
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    document = torch.arange(1000, device="cuda") // 300
    mask = create_block_mask(lambda b, h, q, k: (q >= k) & (document[q] == document[k]), None, None, 1000, 1000)
    q, k, v = (torch.randn(2, 4, 1000, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True) for _ in range(3))
    torch.compile(flex_attention)(q, k, v, block_mask=mask).sum().backward()
    return bool(q.grad.isfinite().all())


if __name__ == "__main__":
    main()

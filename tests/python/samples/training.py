"""For torchrun: every rank trains a little, and with an argument makes the same mistake."""

import sys

import torch
import torch.distributed

torch.distributed.init_process_group("gloo")
model = torch.nn.Linear(256, 256).cuda().half()
model(torch.randn(64, 256, device="cuda").half()).relu().sum().backward()
if sys.argv[1:]:
    heads = torch.randn(70000, 1, 8, 64, device="cuda").half()
    try:
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.FLASH_ATTENTION):
            torch.nn.functional.scaled_dot_product_attention(heads, heads, heads)
    except RuntimeError:
        pass
torch.distributed.barrier()
torch.distributed.destroy_process_group()

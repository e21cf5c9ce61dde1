"""A bug in a TileLang kernel. It needs the package tilelang."""

import torch
from case import case, main


@case
def tilelang_padding_slot(bug):
    import tilelang
    import tilelang.language as T

    @T.prim_func
    def store(
        keys: T.Tensor((8, 128), "float32"), cache: T.Tensor((256, 128), "float32"), slots: T.Tensor((8,), "int32")
    ):
        with T.Kernel(8, threads=128) as token:
            for d in T.Parallel(128):
                cache[slots[token], d] = keys[token, d]

    kernel = tilelang.compile(store, target="cuda", pass_configs={"tl.disable_safe_memory_legalize": True})
    neighbour, cache = torch.zeros(256, 128, device="cuda"), torch.zeros(256, 128, device="cuda")
    slots = torch.tensor([0, 1, 2, 3, 4, 5, 6, -1 if bug else 7], device="cuda", dtype=torch.int32)
    kernel(torch.ones(8, 128, device="cuda"), cache, slots)  # BUG
    return not neighbour.any()


if __name__ == "__main__":
    main()

"""Every private name of PyTorch and other libraries. features.py says what a missing one costs."""

INDUCTOR_SETTINGS = "torch._inductor.config"
INDUCTOR_KERNELS = "torch._inductor.codegen.triton"

"""Jobs on many GPUs. NCCL brings kernels and a runtime of its own, so nothing here may reach it."""

"""What runs a call in the place of its kernels: the CPU, over the device's memory, after a dry call."""

"""Built-in operators on the CPU, over the device's own memory and by CUDA's rules."""

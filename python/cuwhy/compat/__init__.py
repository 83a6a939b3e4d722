"""Every private name of PyTorch and other libraries. features.py says what a missing one costs."""

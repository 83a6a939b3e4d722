"""What each operator requires of its arguments' values. Importing a family of rules adds it to the table."""

from cuwhy._pytorch.preconditions import convolutions, cudnn_limits, indices, labels, values, vision  # noqa: F401

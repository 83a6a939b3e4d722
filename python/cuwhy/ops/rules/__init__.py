"""What each operator requires of its arguments' values. Importing a family of rules adds it to the table."""

from cuwhy.ops.rules import (
    convolutions,  # noqa: F401
    cudnn_limits,  # noqa: F401
    indices,  # noqa: F401
    labels,  # noqa: F401
    values,  # noqa: F401
    vision,  # noqa: F401
)

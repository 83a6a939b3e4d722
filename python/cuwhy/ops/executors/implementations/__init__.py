"""Operators that the CPU lacks, or has in another form. Importing a family adds it to the table."""

from cuwhy.ops.executors.implementations import (  # noqa: F401
    attention,
    basic,
    linear_algebra,
    normalization,
    recurrent,
    table,
)

"""What each operator requires of its arguments' values. Importing a family of rules adds it to the table."""

from cuwhy.ops.rules import attention, closed_libraries, convolutions, indices, labels, sparse, values, vision  # noqa: F401

"""Operators that the CPU lacks, or has in another form."""

"""Bundles of broken preconditions. Their arguments are plain data; docs/bundles.md has the form."""

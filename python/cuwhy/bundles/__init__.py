"""Saves and replays operators and batches. They are plain data; docs/bundles.md has the form."""

"""Saves and replays operators and batches. They are plain data; schema/bundle.md has the form."""

"""Gets into the program: the import hook, and what starts under each command."""

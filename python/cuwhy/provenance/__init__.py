"""Where a bad value came from. All the searching is done after the fault, so a clean run hardly pays."""

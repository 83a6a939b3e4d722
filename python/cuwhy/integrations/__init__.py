"""A file for each library that needs more than its operators checked."""

"""Where values enter the program: loaders and their files."""

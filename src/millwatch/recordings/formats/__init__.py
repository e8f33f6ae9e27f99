"""One reader a format. Each has `tables(path)`, and imports its library only when a file needs it."""

"""Pages and their metadata, read from and written to files."""

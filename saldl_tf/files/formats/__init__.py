"""A file or a folder for each format, which gives its `Format`, and `table.py`, which lists them."""

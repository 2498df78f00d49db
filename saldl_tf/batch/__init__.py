"""Takes many files through one change, and loses nothing. It takes settings, and prints nothing."""

"""Restores pictures: recognises the halftone, chooses a model and runs it in tiles."""

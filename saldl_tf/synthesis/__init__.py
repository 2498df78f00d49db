"""Random scenes, dithers, presses and pages, from which training examples are made."""

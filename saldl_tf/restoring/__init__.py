"""The plan for a page, and its rendering, with one treatment for each kind of halftone."""

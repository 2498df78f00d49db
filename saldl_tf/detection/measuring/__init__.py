"""Measures the halftone of one region, and checks that each specialist's assumption holds."""

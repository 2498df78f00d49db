"""Forward operators: continuous tone in, halftone out."""

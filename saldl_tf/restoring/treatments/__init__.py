"""One treatment for each kind of halftone, each with the conditioning that its models take."""

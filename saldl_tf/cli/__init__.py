"""The commands. Flags are parsed and messages are printed here, and nowhere below."""

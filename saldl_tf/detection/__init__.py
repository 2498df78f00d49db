"""Finds the halftones on a page, outlines them and measures each."""

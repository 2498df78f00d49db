"""Fits the networks: patches, stages, devices, checkpoints and export."""

"""Methods without a network. Each turns `[H, W]` float32 dots in 0..1 into a picture of the same kind."""

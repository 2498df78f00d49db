"""Images and documents in and out, with their metadata."""

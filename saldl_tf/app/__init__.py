"""`saldl app`: a local page on which to see, correct and save what is restored."""

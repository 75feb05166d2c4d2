"""What the timing tools share."""

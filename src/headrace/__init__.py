"""Online learning on event streams."""

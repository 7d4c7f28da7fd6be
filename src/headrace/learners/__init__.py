"""Features in, predictions out. Nothing here reads a clock, a disk or a network."""

"""Break things on a real broker, then compare what was published with an undisturbed run."""

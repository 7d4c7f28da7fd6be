"""`arf`: the adaptive random forest."""

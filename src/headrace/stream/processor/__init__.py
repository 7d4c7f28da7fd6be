"""The stream processor, which is pure: no clock, disk, network or unseeded randomness."""

"""The pure heart of a stream. It reads no clock, disk, network or unseeded randomness."""

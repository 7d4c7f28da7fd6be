"""Replaying a data set into a stream."""

"""Distances between events, and the samples that clustering and anomaly detection search."""

"""Clustering: `kmeans` and `density`."""

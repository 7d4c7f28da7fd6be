"""Prequential metrics, over a rolling window and in total."""

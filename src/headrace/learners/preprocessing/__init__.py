"""Encoders, scalers, and the optional pipeline in front of the models."""

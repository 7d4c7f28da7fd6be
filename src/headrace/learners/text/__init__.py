"""Tokenizing and hashing text."""

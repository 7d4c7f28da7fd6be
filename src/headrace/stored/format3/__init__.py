"""Format 3. Once it is released, nothing in this package changes: see docs/development.md."""

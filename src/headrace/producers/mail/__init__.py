"""Mail to events. Nothing is imported here, because `headrace filter` has to start quickly."""

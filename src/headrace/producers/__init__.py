"""Files to events: reading, pacing and replay."""

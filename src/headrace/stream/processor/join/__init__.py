"""The label join: events wait for their labels, and labels for their events."""

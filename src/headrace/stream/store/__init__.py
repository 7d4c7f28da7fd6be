"""What a stream keeps in the log in order to come back exactly: journal and snapshots."""

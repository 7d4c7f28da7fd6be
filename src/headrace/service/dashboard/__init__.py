"""The page that shows streams, live or saved as one file."""

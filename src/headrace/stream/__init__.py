"""The pure step that learns a stream, and the logs and workers that make it durable."""

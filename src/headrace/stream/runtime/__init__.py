"""Running the processor on a log: workers, their tasks, and the commit."""

"""The `headrace` command: one module a command, and the terminal views."""

"""The `headrace` command: its subcommands, their options and the terminal views."""

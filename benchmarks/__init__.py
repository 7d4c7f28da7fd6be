"""The figures of docs/benchmarks.md. Each module prints its tables as Markdown."""

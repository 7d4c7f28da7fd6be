"""The figures of docs/benchmarks.md. Each benchmark's `measure` yields its tables."""

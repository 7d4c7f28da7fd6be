"""`make benchmarks`, or `make benchmarks ARGS="pipeline http"` for some of them."""

import sys
from importlib import import_module

from tests.needs import DATA

NAMES = ("accuracy", "pipeline", "http", "workers", "spam")

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no benchmark {unknown.pop()}; choose from {', '.join(NAMES)}.")
    if not DATA.is_dir():
        sys.exit("Set HEADRACE_DATA to the folder of public data that docs/benchmarks.md lists.")
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}\n", flush=True)
        import_module(f"benchmarks.{name}").main(DATA)

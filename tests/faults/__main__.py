"""`make faults`. HEADRACE_KAFKA_CLIENT chooses the client, as for any command."""

import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import mkdtemp

from broker import Broker
from headrace.errors import HeadraceError
from tests.conftest import QUICK_BROKER
from tests.faults.run import fault_run, full, short
from tests.faults.sabotage import GUARDS


def main():
    parser = ArgumentParser(prog="make faults ARGS=...")
    parser.add_argument("--short", action="store_true", help="the version that CI runs")
    parser.add_argument("--without", choices=GUARDS, help="take a guard out; the run should fail")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    folder = Path(mkdtemp(prefix="headrace-faults-"))
    print(f"The processes' output is in {folder}.", flush=True)
    broker = Broker(folder / "kafka", extra=QUICK_BROKER)
    broker.start()
    try:
        plan = short if options.short else full
        faults, audit = fault_run(folder, broker, plan, seed=options.seed, without=options.without)
    except (AssertionError, HeadraceError) as error:
        return f"FAILED: {error}"
    finally:
        broker.kill()
    for what, times in (faults | audit).items():
        print(f"{times:>8,}  {what}")
    return "FAILED" if audit["lost"] or audit["doubled"] or audit["different"] else 0


if __name__ == "__main__":
    sys.exit(main())

"""A process for the race tests: `python writer.py OUTPUT NAME TIMES ACTION...`

It says "ready", waits for a line, and then prints the number and key of each commit.
"""

import sys
from contextlib import suppress

from publishing import publish

from lvqfro.errors import InputError
from lvqfro.versions import Store, prune, rollback


def report(version):
    sys.stdout.write(f"{version.number} {version.manifest.run_key}\n")
    sys.stdout.flush()


if __name__ == "__main__":
    output, name, times, *actions = sys.argv[1:]
    store = Store(output)
    print("ready", flush=True)
    input()
    for turn in range(int(times)):
        report(publish(store, f"{name}-{turn}"))
        if "rollback" in actions:
            with suppress(InputError):  # the earlier version was pruned
                report(rollback(store))
        if "prune" in actions:
            prune(store, 2)

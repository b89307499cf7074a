"""Measures `tools` against its speed and memory targets, and prints a Markdown table."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import backlog
import commands
import ordering
import elsewhere
import included
import searching
import services
import survey
import terminals
import workflows
import year
from harness import Bench, Result

GROUPS: dict[str, Callable[[Bench], Iterator[Result]]] = {
    "run": commands.runs,
    "terminal": terminals.terminals,
    "workflows": workflows.workflows,
    "freshness": workflows.freshness,
    "order": ordering.order,
    "elsewhere": elsewhere.elsewhere,
    "include": included.included,
    "catalog": commands.large_catalog,
    "scripts": commands.scripted_catalog,
    "history": commands.long_history,
    "year": year.year,
    "journal": commands.ten_years_of_notes,
    "search": searching.search,
    "schedule": services.scheduler,
    "queue": backlog.queue,
    "agent": services.agent_turn,
    "mcp": services.mcp_server,
    "survey": survey.survey,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"unknown group: {', '.join(unknown)}")

    missed = 0
    print("| Case | Measured | Result | Target | Met |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.binary.resolve(), Path(scratch))
        for group in arguments.groups or GROUPS:
            for result in GROUPS[group](bench):
                print(result.row(), flush=True)
                missed += not result.is_met
    return 1 if arguments.check and missed else 0


if __name__ == "__main__":
    sys.exit(main())

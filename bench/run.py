"""Checks each engine against eager RETURNN, times them in turns, and prints Markdown tables."""

import argparse
import dataclasses
import json
import sys
from pathlib import Path

import report
from batches import PROFILES
from engine import THREADS
from measure import ENGINES, measure
from ours import OURS
from peers import PEERS
from workloads import add_selection, selected


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_selection(parser, variants=["plain"])
    parser.add_argument("--profiles", nargs="+", choices=PROFILES, default=["mixed"])
    parser.add_argument(
        "--engines",
        nargs="+",
        choices=list(ENGINES),
        default=["rf_mlir", *PEERS],
        help="default: rf_mlir and all peers; eager always runs",
    )
    parser.add_argument("--rounds", type=int, default=5, help="turns per engine")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for an engine's reply")
    parser.add_argument("--json", type=Path, help="also write all results to this file")
    parser.add_argument("--verbose", action="store_true", help="show the engines' own messages")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def main() -> int:
    """Fails if the reference or one of our engines does. A peer's failure is only listed."""
    args = parse_arguments()
    options = {"rounds": args.rounds, "timeout": args.timeout, "verbose": args.verbose}
    everything: dict[str, report.Results] = {profile: {} for profile in args.profiles}
    for profile in args.profiles:
        for variant, names in selected(args).items():
            results: report.Results = {}
            for name in names:
                results[name] = measure(name, profile, args.engines, **options)
                print(report.progress(name, profile, results[name]), file=sys.stderr)
            title = f"### {profile}, {variant}, {THREADS} threads"
            print(f"{title}\n\n{report.table(results)}\n", flush=True)
            everything[profile] |= results
            if args.json:
                content = {"threads": THREADS, "results": everything}
                args.json.write_text(json.dumps(content, indent=1, default=dataclasses.asdict))
    rows = [row for results in everything.values() for row in results.values()]
    return any(row[name].failure for row in rows for name in row if name in (*OURS, "eager"))


if __name__ == "__main__":
    sys.exit(main())

"""Checks each engine against eager RETURNN, times them in turns, and prints Markdown tables."""

import argparse
import dataclasses
import json
import os
import sys
from pathlib import Path

import report
from batches import PROFILES
from engine import THREADS
from loops import LOOPS
from measure import ENGINES, Options, measure
from models import MODELS
from ours import OURS
from peers import PEERS
from workloads import add_selection, selected


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add_selection(parser, variants=["plain"], others=[*MODELS, *LOOPS])
    parser.add_argument("--profiles", nargs="+", choices=PROFILES, default=["mixed"])
    parser.add_argument(
        "--engines",
        nargs="+",
        choices=list(ENGINES),
        default=["rf_mlir", "rf_mlir_jit", *PEERS],
        help="default: rf_mlir, rf_mlir_jit and all peers; eager always runs",
    )
    parser.add_argument(
        "--threads", type=int, default=THREADS, help="default: OMP_NUM_THREADS, or all cores"
    )
    parser.add_argument("--rounds", type=int, default=5, help="turns per engine")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for an engine's reply")
    parser.add_argument("--json", type=Path, help="also write all results to this file")
    parser.add_argument("--verbose", action="store_true", help="show the engines' own messages")
    args = parser.parse_args()
    if min(args.rounds, args.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    if (MODELS | LOOPS).keys() & args.workloads and "plain" not in args.variants:
        parser.error("the models and loops have only the variant plain")
    return args


def main() -> int:
    """Fails if the reference or one of our engines does. A peer's failure is only listed."""
    args = parse_arguments()
    # XLA has no setting for its threads, but takes the cores that it may run on.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    options = Options(args.threads, args.rounds, args.timeout, args.verbose)
    groups = selected(args)
    for group, known in {"models": MODELS, "loops": LOOPS}.items():
        groups[group] = [name for name in known if name in args.workloads]
    everything: dict[str, report.Results] = {profile: {} for profile in args.profiles}
    for profile in args.profiles:
        for group, names in groups.items():
            if not names:
                continue
            results: report.Results = {}
            for name in names:
                results[name] = measure(name, profile, args.engines, options)
                print(report.progress(name, profile, results[name]), file=sys.stderr)
            table = report.model_table if group in ("models", "loops") else report.table
            print(
                f"### {profile}, {group}, {args.threads} threads\n\n{table(results)}\n", flush=True
            )
            everything[profile] |= results
            if args.json:
                content = {"threads": args.threads, "results": everything}
                args.json.write_text(json.dumps(content, indent=1, default=dataclasses.asdict))
    rows = [row for results in everything.values() for row in results.values()]
    return any(row[name].failure for row in rows for name in row if name in (*OURS, "eager"))


if __name__ == "__main__":
    sys.exit(main())

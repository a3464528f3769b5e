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
from models import MODELS, SHALLOW_CONFORMER
from ours import OURS
from peers import PEERS_IN, TRAINING_PEERS
from training import TRAINING, training_name
from workloads import add_selection, selected

#: Beside the ops, by the title of their table.
GROUPS = {"models": [*MODELS, SHALLOW_CONFORMER.name], "loops": list(LOOPS)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add_selection(parser, variants=["plain"], others=[*GROUPS["models"], *GROUPS["loops"]])
    parser.add_argument("--train", action="store_true", help="run forward and backward passes")
    parser.add_argument(
        "--dropout", action="store_true", help="with --train: drop out, and compare no results"
    )
    parser.add_argument("--precision", choices=list(PEERS_IN), default="f32")
    parser.add_argument("--profiles", nargs="+", choices=PROFILES, default=["mixed"])
    parser.add_argument(
        "--engines",
        nargs="+",
        choices=list(ENGINES),
        help="default: rf_mlir (not with --train), rf_mlir_jit and all peers; eager always runs",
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
    if {*GROUPS["models"], *GROUPS["loops"]} & {*args.workloads} and "plain" not in args.variants:
        parser.error("the models and loops have only the variant plain")
    if args.dropout and not args.train:
        parser.error("--dropout needs --train")
    peers, baseline = PEERS_IN[args.precision], ["rf_mlir_f32"] * (args.precision != "f32")
    if unable := [name for name in args.engines or () if name not in (*OURS, *peers)]:
        parser.error(f"--precision {args.precision} does not work with {', '.join(unable)}")
    if args.train:
        trainers = [name for name in TRAINING_PEERS if name in peers]
        args.engines = args.engines or ["rf_mlir_jit", *baseline, *trainers]
        unable = [name for name in args.workloads if training_name(name) not in TRAINING]
        unable += [name for name in args.engines if name not in (*OURS, *TRAINING_PEERS)]
        if unable:
            parser.error(f"--train does not work with {', '.join(unable)}")
    args.engines = args.engines or ["rf_mlir", "rf_mlir_jit", *baseline, *peers]
    return args


def choose_groups(args: argparse.Namespace) -> dict[str, list[str]]:
    """The names of the workloads in each table."""
    groups = selected(args)
    for group, known in GROUPS.items():
        groups[group] = [name for name in known if name in args.workloads]
    if args.train:
        for group, names in groups.items():
            wanted = (training_name(name, args.dropout) for name in names)
            groups[group] = [name for name in wanted if name in TRAINING]
    return groups


def main() -> int:
    """Fails if the reference or one of our engines does. A peer's failure is only listed."""
    args = parse_arguments()
    # XLA has no setting for its threads, but takes the cores that it may run on.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    options = Options(args.threads, args.rounds, args.timeout, args.verbose, args.precision)
    groups = choose_groups(args)
    everything: dict[str, report.Results] = {profile: {} for profile in args.profiles}
    for profile in args.profiles:
        for group, names in groups.items():
            if not names:
                continue
            results: report.Results = {}
            for name in names:
                results[name] = measure(name, profile, args.engines, options)
                print(report.progress(name, profile, results[name]), file=sys.stderr)
            table = report.model_table if group in GROUPS else report.table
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

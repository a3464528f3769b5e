"""The results of one profile as a Markdown table."""

import statistics

from formatting import markdown_table, number
from measure import Result
from ours import OURS
from peers import PEERS

#: By workload and engine.
Results = dict[str, dict[str, Result]]


def table(results: Results) -> str:
    """The ratios are for the first of our engines that took part."""
    ours = [name for name in OURS if any(name in row for row in results.values())]
    header = ["Workload", *(f"{name} (ms)" for name in ours)]
    rows = [[*header, "Fastest peer", "Peer (ms)", "Ratio", "Compile (s)", "Workspace"]]
    rows.append(["---", *["---:"] * len(ours), "---", *["---:"] * 4])
    ratios = []
    for workload, row in results.items():
        own = [row.get(name, Result()) for name in ours]
        peers = {name: result.ms for name, result in row.items() if name in PEERS and result.ms}
        fastest = min(peers, key=lambda name: peers[name], default="")
        first = own[0] if own else Result()
        ratio = peers[fastest] / first.ms if fastest and first.ms else None
        ratios.append(ratio)
        rows.append(
            [
                workload,
                *("failed" if result.failure else number(result.ms) for result in own),
                fastest,
                number(peers.get(fastest)),
                f"{ratio:.1f}x" if ratio else "",
                f"{first.compile_seconds:.2f}" if first.compile_seconds else "",
                "" if first.workspace_share is None else f"{first.workspace_share:.1%}",
            ]
        )
    if all(ratios):
        mean = statistics.geometric_mean(ratio for ratio in ratios if ratio)
        rows.append(["Geometric mean", *[""] * (len(ours) + 2), f"{mean:.1f}x", "", ""])
    failures = [
        f"{workload}, {name}: {result.failure}"
        for workload, row in results.items()
        for name, result in row.items()
        if result.failure
    ]
    return markdown_table(rows, failures)


def progress(workload: str, profile: str, row: dict[str, Result]) -> str:
    times = (f"{name} {number(result.ms) or 'failed'}" for name, result in row.items())
    return f"{workload} ({profile}), in ms: {', '.join(times)}"

"""The results of one profile as a Markdown table."""

import statistics

from formatting import markdown_table, number
from measure import Result
from ours import OURS
from peers import PEERS

#: By workload and engine.
Results = dict[str, dict[str, Result]]


def _peer_times(row: dict[str, Result]) -> dict[str, float]:
    return {name: result.ms for name, result in row.items() if name in PEERS and result.ms}


def _failures(results: Results) -> list[str]:
    return [
        f"{workload}, {name}: {result.failure}"
        for workload, row in results.items()
        for name, result in row.items()
        if result.failure
    ]


def _time(result: Result) -> str:
    return "failed" if result.failure else number(result.ms)


def table(results: Results) -> str:
    """The ratios are for the first of our engines that took part."""
    ours = [name for name in OURS if any(name in row for row in results.values())]
    header = ["Workload", *(f"{name} (ms)" for name in ours)]
    rows = [[*header, "Fastest peer", "Peer (ms)", "Ratio", "Compile (s)", "Workspace"]]
    rows.append(["---", *["---:"] * len(ours), "---", *["---:"] * 4])
    ratios = []
    for workload, row in results.items():
        own = [row.get(name, Result()) for name in ours]
        peers = _peer_times(row)
        fastest = min(peers, key=lambda name: peers[name], default="")
        first = own[0] if own else Result()
        ratio = peers[fastest] / first.ms if fastest and first.ms else None
        ratios.append(ratio)
        rows.append(
            [
                workload,
                *map(_time, own),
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
    return markdown_table(rows, _failures(results))


def model_table(results: Results) -> str:
    """With every engine's time. The other columns are for the first of ours."""
    engines = [name for name in OURS | PEERS if any(name in row for row in results.values())]
    header = ["Model", *(f"{name} (ms)" for name in engines), "Ratio", "Valid GFLOP"]
    header += ["Peak (GFLOP/s)", "Share of peak", "Compile (s)"]
    rows = [header, ["---", *["---:"] * (len(header) - 1)]]
    for workload, row in results.items():
        own = next((row[name] for name in OURS if name in row), Result())
        figures = [""] * 5
        if own.ms and own.valid_gflop and own.peak_gflops:
            peer = min(_peer_times(row).values(), default=None)
            figures = [
                f"{peer / own.ms:.2f}x" if peer else "",
                number(own.valid_gflop),
                number(own.peak_gflops),
                f"{1e3 * own.valid_gflop / own.ms / own.peak_gflops:.1%}",
                f"{own.compile_seconds:.2f}" if own.compile_seconds else "",
            ]
        rows.append([workload, *(_time(row.get(name, Result())) for name in engines), *figures])
    return markdown_table(rows, _failures(results))


def progress(workload: str, profile: str, row: dict[str, Result]) -> str:
    times = (f"{name} {number(result.ms) or 'failed'}" for name, result in row.items())
    return f"{workload} ({profile}), in ms: {', '.join(times)}"

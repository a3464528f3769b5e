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


def _ours(results: Results) -> list[str]:
    """Our engines, in the order in which they were asked for."""
    return list({name: None for row in results.values() for name in row if name in OURS})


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
    ours = _ours(results)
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


def _share(ms: float | None, amount: float | None, per_second: float | None) -> list[str]:
    if not (ms and amount and per_second):
        return [""] * 3
    return [number(amount), number(per_second), f"{1e3 * amount / ms / per_second:.1%}"]


def model_table(results: Results) -> str:
    """With every engine's time. The other columns are for the first of ours."""
    peers = [name for name in PEERS if any(name in row for row in results.values())]
    engines = _ours(results) + peers
    header = ["Model", *(f"{name} (ms)" for name in engines), "Ratio", "Valid GFLOP"]
    header += ["Peak (GFLOP/s)", "Share of peak"]
    is_streamed = any(result.streamed_gb for row in results.values() for result in row.values())
    header += ["Weights read (GB)", "Bandwidth (GB/s)", "Share of bandwidth"] * is_streamed
    header += ["Compile (s)"]
    rows = [header, ["---", *["---:"] * (len(header) - 1)]]
    for workload, row in results.items():
        own = next((row[name] for name in row if name in OURS), Result())
        peer = min(_peer_times(row).values(), default=None)
        figures = [
            f"{peer / own.ms:.2f}x" if peer and own.ms else "",
            *_share(own.ms, own.valid_gflop, own.peak_gflops),
            *(_share(own.ms, own.streamed_gb, own.peak_gb_per_second) if is_streamed else ()),
            f"{own.compile_seconds:.2f}" if own.compile_seconds else "",
        ]
        rows.append([workload, *(_time(row.get(name, Result())) for name in engines), *figures])
    return markdown_table(rows, _failures(results))


def progress(workload: str, profile: str, row: dict[str, Result]) -> str:
    times = (f"{name} {number(result.ms) or 'failed'}" for name, result in row.items())
    return f"{workload} ({profile}), in ms: {', '.join(times)}"

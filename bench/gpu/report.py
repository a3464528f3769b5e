"""Timings as lines and as a Markdown table."""

from dataclasses import dataclass, field

from formatting import markdown_table, number

OURS = "rf_mlir"


@dataclass
class Timing:
    """One workload on one profile."""

    #: Of the inputs and the outputs, without padding.
    valid_bytes: int = 0
    #: The median time of a call, by engine.
    ms: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def _comparison(timing: Timing, bandwidth: float) -> tuple[str, str]:
    """The ratio to the fastest peer, and our share of the copy bandwidth."""
    if OURS not in timing.ms:
        return "", ""
    ours = timing.ms[OURS]
    peers = [ms for engine, ms in timing.ms.items() if engine != OURS]
    share = 1e3 * timing.valid_bytes / ours / bandwidth
    return f"{min(peers) / ours:.2f}x" if peers else "", f"{share:.0%}"


def progress(timing: Timing, bandwidth: float) -> str:
    ratio, share = _comparison(timing, bandwidth)
    parts = [f"{engine} {number(ms)} ms" for engine, ms in timing.ms.items()]
    parts += [ratio, share and f"{share} of the bandwidth"]
    parts += [f"{engine} FAILED: {why}" for engine, why in timing.failures.items()]
    return ", ".join(filter(None, parts))


def table(timings: dict[str, Timing], peers: list[str], bandwidth: float) -> str:
    engines = [OURS, *peers]
    header = ["Workload", "Valid MB", *(f"{name} (ms)" for name in engines), "Ratio", "Bandwidth"]
    rows = [header, ["---", *["---:"] * (len(header) - 1)]]
    failures = []
    for workload, timing in timings.items():
        times = ("failed" if e in timing.failures else number(timing.ms.get(e)) for e in engines)
        megabytes = number(timing.valid_bytes / 1e6 or None)
        rows.append([workload, megabytes, *times, *_comparison(timing, bandwidth)])
        failures += [f"{workload}, {engine}: {why}" for engine, why in timing.failures.items()]
    return markdown_table(rows, failures)

"""Numbers and tables for reports."""

from collections.abc import Sequence


def number(value: float | None) -> str:
    """Three significant digits, without an exponent."""
    return "" if value is None else f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def markdown_table(rows: Sequence[Sequence[str]], failures: Sequence[str]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    if failures:
        lines += ["", "Failed:", "", *(f"- {failure}" for failure in failures)]
    return "\n".join(lines)

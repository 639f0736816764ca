"""A table in a box."""

from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]

    def rule(left: str, between: str, right: str) -> str:
        return left + between.join("─" * (width + 2) for width in widths) + right

    def line(cells: Sequence[str]) -> str:
        return f"│ {' │ '.join(map(str.ljust, cells, widths))} │"

    return [rule(*"┌┬┐"), line(header), rule(*"├┼┤"), *map(line, rows), rule(*"└┴┘")]

"""Finds the header among a sheet's first rows, which may also hold titles and export details."""

from cdrisk.formats.tables.columns import key, role_of
from cdrisk.formats.tables.numbers import is_number


def find_header(head: list[list[str]]) -> int:
    """Among the rows that are about as wide as the table, it takes the first with the most known names."""
    filled = [sum(map(bool, row)) for row in head]
    most = max(filled)
    usual = sorted(filled[len(filled) // 2 :])[len(filled) // 4]
    numeric = next((n for n, row in enumerate(head) if filled[n] > 2 and is_number(row[-1])), len(head))

    def merit(n: int) -> tuple[int, bool]:
        row, below = head[n], head[min(n + 1, len(head) - 1)]
        nameless_corner = not row[0] or (len(row) == filled[n] == len(below) - 1 and is_number(below[-1]))
        wide = filled[n] >= max(2, usual - 1) and n <= numeric
        return count_roles(row) if wide else 0, filled[n] + nameless_corner >= most

    return max(range(len(head)), key=merit)


def count_roles(row: list[str]) -> int:
    return len({role_of(cell) for cell in row if not cell.endswith(":")} - {None})


def column_names(head: list[list[str]], top: int) -> list[str]:
    """Gives the names in row `top`. An empty name is added where every row below has one more cell."""
    names = head[top] if top >= 0 else [""] * max(map(len, head))
    below = [row for row in head[top + 1 :] if not row[0].startswith("#")]
    if below and all(len(row) == len(names) + 1 for row in below):
        if not any(row[-1] for row in below):
            return [*names, ""]
        if not any(map(role_of, names)) or key(names[0]) == "kingdom":
            # R writes no name above its row names.
            return ["", *names]
    return names

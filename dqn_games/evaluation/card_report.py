"""The older way to print a table. It goes when the sweep uses `tables.show`."""

from dqn_games.evaluation.tables import Table, show


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    show([Table(headings, rows)])

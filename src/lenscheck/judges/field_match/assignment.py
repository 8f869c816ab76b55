"""Finds the pairing with the greatest total weight, by shortest augmenting paths (the Hungarian method)."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence


def best_assignment(weights: Sequence[Mapping[int, int]]) -> dict[int, int]:
    """`weights[row][column]` is given only where it is positive. Returns the column of each row that gets one."""
    # Each row also has a negative column of its own, which stands for leaving it unpaired.
    price: dict[int, int] = defaultdict(int)
    row_of: dict[int, int] = {}
    column_of: dict[int, int] = {}
    for start in range(len(weights)):
        distance: dict[int, int] = {}
        reached_from: dict[int, int] = {}
        settled: dict[int, int] = {}
        queue: list[tuple[int, bool, int]] = []
        row, offset = start, 0
        while True:
            for column, weight in (*weights[row].items(), (~row, 0)):
                length = offset + price[column] - weight
                if column not in distance or length < distance[column]:
                    distance[column], reached_from[column] = length, row
                    heapq.heappush(queue, (length, column in row_of, column))  # of equals, a free column comes first
            length, taken, column = heapq.heappop(queue)
            while column in settled:
                length, taken, column = heapq.heappop(queue)
            if not taken:
                break
            settled[column], row = length, row_of[column]
            offset = length - price[column] + weights[row].get(column, 0)
        for passed, shorter in settled.items():
            price[passed] += length - shorter
        while True:
            row = row_of[column] = reached_from[column]
            column_of[row], column = column, column_of.get(row, column)
            if row == start:
                break
    return {row: column for row, column in column_of.items() if column >= 0}

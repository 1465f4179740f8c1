"""The validator's Monte Carlo: simulate.py NumPy|Numba COSTS MANDATE DRAWS

Prints the time of the simulation alone, without start-up, reading or compiling, and the sum of the
candidates' spreads from the 10th to the 90th percentile.
"""

import csv
import json
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Simulation = Callable[[Floats, int], Floats]

FEASIBLE_SHARE = 0.3
QUANTILES = np.array([0.1, 0.5, 0.9])


def line_costs(costs: Path, mandate: Path) -> Floats:
    """Per candidate and line, the lowest, likeliest and highest cost."""
    rows = csv.DictReader(costs.read_text(encoding="utf-8").splitlines())
    schedule = {row["code"]: row for row in rows}

    def triangle(code: str, band: list[float]) -> list[float]:
        prices = band[0], float(schedule[code]["unit_price"]), band[1]
        return [float(schedule[code]["quantity"]) * price for price in prices]

    approaches = json.loads(mandate.read_bytes())["approaches"]
    return np.array([[triangle(*line) for line in a["assumptions"].items()] for a in approaches])


def vectorised(candidates: Floats, draws: int) -> Floats:
    generator = np.random.default_rng(1)

    def quantiles(lines: Floats) -> Floats:
        cost = sum(generator.triangular(low, mode, high, draws) for low, mode, high in lines)
        return np.asarray(np.quantile(cost, QUANTILES))

    return FEASIBLE_SHARE * np.array([quantiles(lines) for lines in candidates])


def looped(candidates: Floats, draws: int) -> Floats:
    savings = np.empty((len(candidates), len(QUANTILES)))
    for index in numba.prange(len(candidates)):
        cost = np.zeros(draws)
        for line in candidates[index]:
            low, mode, high = line
            for draw in range(draws):
                cost[draw] += np.random.triangular(low, mode, high)
        savings[index] = FEASIBLE_SHARE * np.quantile(cost, QUANTILES)
    return savings


def main(library: str, costs: str, mandate: str, draws: str) -> None:
    compiled: Simulation = numba.njit(looped, parallel=True, fastmath=True)
    simulation = {"NumPy": vectorised, "Numba": compiled}[library]
    candidates = line_costs(Path(costs), Path(mandate))
    low, _, high = simulation(candidates, int(draws)).sum(axis=0)
    seconds = timeit.timeit(lambda: simulation(candidates, int(draws)), number=1)
    print(json.dumps({"seconds": seconds, "spreads": high - low}))


if __name__ == "__main__":
    main(*sys.argv[1:])

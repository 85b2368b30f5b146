"""CLUEstering at its fastest CPU backend and tile size: FILE dc=… rhoc=… dm=… seed_dc=…

Each line of input is answered with the microseconds of one clustering, as the library itself
times it.
"""

import itertools
import sys
from collections.abc import Callable

import CLUEstering


def prepare(backend: str, points_per_tile: int) -> Callable[[], float]:
    given = dict(pair.split("=") for pair in sys.argv[2:])
    rule = [float(given[name]) for name in ("dc", "rhoc", "dm", "seed_dc")]
    clusterer = CLUEstering.clusterer(*rule, ppbin=points_per_tile)
    clusterer.read_data(sys.argv[1])

    def run() -> float:
        clusterer.run_clue(backend)
        return 1e3 * float(clusterer._elapsed_time)

    return run


# Each choice is run twice, since its first run may include a warm-up.
choices = itertools.product(("cpu tbb", "cpu openmp"), (1, 2, 4, 8, 16))
fastest = min(itertools.starmap(prepare, choices), key=lambda run: min(run(), run()))
for _ in sys.stdin:
    print(fastest())

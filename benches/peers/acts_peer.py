"""ACTS's triplet seeding of one event, with the tracker's field and least momentum: FILE

Each line of input is answered with the microseconds that ACTS's sequencer gives for the seeding
alone.
"""

import csv
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import acts
import acts.examples

SILENT = acts.logging.FATAL
CUTS = {
    "bFieldInZ": 2 * acts.UnitConstants.T,
    "minPt": 0.3,
    "impactMax": 1.0,
    "maxSeedsPerSpM": 1,
    "sigmaScattering": 3.0,
    "radLengthPerSeed": 0.02,
    "rMax": 200.0,
    "zMin": -500.0,
    "zMax": 500.0,
    "deltaRMin": 10.0,
    "deltaRMax": 110.0,
    "collisionRegionMin": -250.0,
    "collisionRegionMax": 250.0,
}

with open(sys.argv[1], newline="") as file:
    HITS = [[float(row[axis]) for axis in "xyz"] for row in csv.DictReader(file)]


class HitSource(acts.examples.IAlgorithm):
    def __init__(self) -> None:
        super().__init__("Hits", SILENT)
        self.handle = acts.examples.WriteDataHandle(self, acts.SpacePointContainer, "hits")
        self.handle.initialize("hits")

    def execute(self, context: Any) -> Any:
        columns = acts.SpacePointColumns.SourceLinks
        for name in ("X", "Y", "Z", "R", "VarianceR", "VarianceZ"):
            columns |= getattr(acts.SpacePointColumns, name)

        container = acts.SpacePointContainer(columns)
        for hit in HITS:
            point = container.createSpacePoint()
            point.x, point.y, point.z = hit
            point.r = math.hypot(*hit[:2])
            point.varianceR = 1e-5
            point.varianceZ = 2.6e-4
        self.handle(context, container)
        return acts.examples.ProcessCode.SUCCESS


def seeding_seconds(folder: str) -> float:
    sequencer = acts.examples.Sequencer(
        events=1,
        numThreads=1,
        trackFpes=False,
        outputDir=folder,
        logLevel=SILENT,
    )
    seeding = acts.examples.GridTripletSeedingAlgorithm(
        level=SILENT,
        inputSpacePoints="hits",
        outputSeeds="seeds",
        **CUTS,
    )
    for algorithm in (HitSource(), seeding):
        sequencer.addAlgorithm(algorithm)
    sequencer.run()

    rows = csv.DictReader((Path(folder) / "timing.csv").read_text().splitlines())
    return sum(float(row["time_total_s"]) for row in rows if "Seeding" in row["identifier"])


for _ in sys.stdin:
    with tempfile.TemporaryDirectory() as scratch:
        print(1e6 * seeding_seconds(scratch))

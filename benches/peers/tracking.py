#!/usr/bin/env python3
"""The tracker against ACTS's whole chain, on an event that ACTS simulates in its generic detector.

Usage: tracking.py SEPTUM FOLDER [SEED]

FOLDER has particles.csv, the truth of a TrackML event with a column vertex_id. Both programs get the hits of the ten
barrel layers, and one thread. septum reads ACTS's file of measurements as it is.
"""

import contextlib
import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import acts
import acts.examples
import pandas as pd
from acts.examples import reconstruction, simulation

ROUNDS = 3
FIELD_TESLA = 2
PT_MIN_GEV = 0.45
MAX_HOLES = 2
# A particle above this that has a hit on every layer should be found.
FINDABLE_PT_GEV = 0.5
# A track is true if more than this share of its hits are one particle's.
MIN_PURITY = 0.75
MASS_GEV = {11: 0.000511, 13: 0.10566, 211: 0.13957, 321: 0.49368, 2212: 0.93827}
# The algorithms of ACTS that do the tracker's job, by parts of their names.
TIMED = "Seeding|TrackParamsEstimation|TrackFinding|Ambiguity|MultiVertex"
QUIET = acts.logging.ERROR


@dataclass(frozen=True)
class Volume:
    """A barrel of the generic detector. Its pitches are in mm."""

    number: int
    layers: int
    rphi_pitch: float
    z_pitch: float

    def errors(self) -> list[float]:
        return [self.rphi_pitch / math.sqrt(12), self.z_pitch / math.sqrt(12)]


PIXELS = Volume(8, layers=4, rphi_pitch=0.05, z_pitch=0.05)
BARRELS = [PIXELS, Volume(13, 4, 0.08, 1.2), Volume(17, 2, 0.12, 10.8)]
END_CAPS = [7, 9, 12, 14, 16, 18]
LAYERS = sum(volume.layers for volume in BARRELS)
# ACTS also keeps a track that leaves the barrel early, and so does a little more than septum.
ACTS_MIN_HITS = 7


@dataclass
class Result:
    milliseconds: float
    # Each has the ids of its measurements.
    tracks: list[list[int]]


def write_particles(source: Path) -> None:
    """The charged particles from the beam line, in ACTS's columns. `particle_id_part` counts from 1."""
    truth = pd.read_csv(source)
    kind = truth["particle_type"].abs()
    truth = truth[kind.isin(MASS_GEV) & (truth["vx"] ** 2 + truth["vy"] ** 2 < 0.01)].reset_index()

    barcode = {"pv": truth["vertex_id"], "sv": 0, "part": truth.index + 1, "gen": 0, "subpart": 0}
    table = pd.DataFrame({f"particle_id_{field}": value for field, value in barcode.items()})
    table["particle_type"] = truth["particle_type"]
    table["process"] = 0
    table[["vx", "vy", "vz"]] = truth[["vx", "vy", "vz"]]
    table["vt"] = 0
    table[["px", "py", "pz"]] = truth[["px", "py", "pz"]]
    table["m"] = truth["particle_type"].abs().map(MASS_GEV)
    table["q"] = truth["q"]
    table.to_csv(event_file("particles"), index=False)


def write_detector() -> None:
    """The hits' errors, for each program in its own form."""
    entries = []
    rows = []
    for volume in BARRELS:
        axes = [{"index": i, "type": "Gauss", "mean": 0.0, "stddev": error} for i, error in enumerate(volume.errors())]
        entries.append({"volume": volume.number, "value": {"smearing": axes}})
        rows += [volume.errors()] * volume.layers

    kind = {"format-version": 0, "value-identifier": "digitization-configuration"}
    Path("smearing.json").write_text(json.dumps({"acts-geometry-hierarchy-map": kind, "entries": entries}))
    Path("seeding.json").write_text(json.dumps([{"volume": PIXELS.number}]))
    pd.DataFrame(rows, columns=["rphi_error", "z_error"]).to_csv("detector.csv", index_label="layer")


def event_file(stem: str) -> str:
    return f"event000000000-{stem}.csv"


def add_simulation(sequencer: Any, geometry: Any, field: Any, seed: int) -> None:
    random = acts.examples.RandomNumbers(seed=seed)
    reader = acts.examples.CsvParticleReader(
        level=QUIET, inputDir=".", inputStem="particles", outputParticles="particles_generated_selected"
    )
    sequencer.addReader(reader)
    simulation.addFatras(sequencer, geometry, field, rnd=random, pMin=0.1, outputDirCsv=Path())
    simulation.addDigitization(
        sequencer, geometry, field, digiConfigFile=Path("smearing.json"), rnd=random, outputDirCsv=Path()
    )
    simulation.addDigiParticleSelection(sequencer, simulation.ParticleSelectorConfig(pt=(FINDABLE_PT_GEV, None)))


def add_seeding(sequencer: Any, geometry: Any, field: Any) -> None:
    cuts = reconstruction.SeedFinderConfigArg(
        minPt=PT_MIN_GEV,
        impactMax=1.0,
        cotThetaMax=3.5,
        collisionRegion=(-200, 200),
        r=(None, 200),
        z=(-2000, 2000),
        deltaR=(5, 160),
        rMinMiddle=60.0,
        rMaxMiddle=120.0,
        sigmaScattering=5,
        radLengthPerSeed=0.1,
        maxSeedsPerSpM=1,
    )
    units = acts.UnitConstants
    reconstruction.addSeeding(
        sequencer,
        geometry,
        field,
        geoSelectionConfigFile=Path("seeding.json"),
        seedFinderConfigArg=cuts,
        seedFinderOptionsArg=reconstruction.SeedFinderOptionsArg(bFieldInZ=FIELD_TESLA * units.T),
        initialSigmas=[units.mm, units.mm, units.degree, units.degree, 0, units.ns],
        initialSigmaQoverPt=0.1,
        initialSigmaPtRel=0.1,
        initialVarInflation=[1.0] * 6,
    )


def add_tracks_and_vertices(sequencer: Any, geometry: Any, field: Any) -> None:
    wanted = reconstruction.TrackSelectorConfig(
        pt=(PT_MIN_GEV, None), loc0=(-2, 2), nMeasurementsMin=ACTS_MIN_HITS, maxHoles=MAX_HOLES, maxOutliers=2
    )
    # One branch for each seed, and no seed twice, is the fastest that its filter can be.
    branching = reconstruction.CkfConfig(
        numMeasurementsCutOff=1,
        seedDeduplication=True,
        stayOnSeed=True,
        chi2CutOffMeasurement=15,
        chi2CutOffOutlier=25,
        endOfWorldVolumes=END_CAPS,
    )
    reconstruction.addCKFTracks(sequencer, geometry, field, wanted, branching)
    sharing = reconstruction.AmbiguityResolutionConfig(
        maximumSharedHits=1, nMeasurementsMin=ACTS_MIN_HITS, maximumIterations=1_000_000
    )
    reconstruction.addAmbiguityResolution(sequencer, sharing)

    sequencer.addAlgorithm(
        acts.examples.TracksToParameters(level=QUIET, inputTracks="tracks", outputTrackParameters="perigees")
    )
    vertex_finder = acts.examples.AdaptiveMultiVertexFinderAlgorithm(
        level=QUIET,
        bField=field,
        seedFinder=acts.examples.VertexSeedFinder.GaussianSeeder,
        inputTrackParameters="perigees",
        outputProtoVertices="vertex_tracks",
        outputVertices="vertices",
    )
    sequencer.addAlgorithm(vertex_finder)
    writer = acts.examples.CsvTrackWriter(
        level=QUIET,
        inputTracks="tracks",
        inputMeasurementParticlesMap="measurement_particles_map",
        outputDir=".",
        fileName="tracks.csv",
        nMeasurementsMin=ACTS_MIN_HITS,
        ptMin=0.0,
    )
    sequencer.addWriter(writer)


def run_acts(geometry: Any, seed: int) -> Result:
    """Simulates the event, which is not timed, and reconstructs it."""
    field = acts.ConstantBField(acts.Vector3(0, 0, FIELD_TESLA * acts.UnitConstants.T))
    sequencer = acts.examples.Sequencer(events=1, numThreads=1, trackFpes=False, outputDir=".", logLevel=QUIET)
    add_simulation(sequencer, geometry, field, seed)
    add_seeding(sequencer, geometry, field)
    add_tracks_and_vertices(sequencer, geometry, field)
    sequencer.run()

    timing = pd.read_csv("timing.csv")
    seconds = timing[timing["identifier"].str.contains(TIMED)]["time_total_s"].sum()
    lists = pd.read_csv(event_file("tracks"))["Measurements_ID"]
    return Result(1e3 * seconds, [[int(hit) for hit in text.strip("[,]").split(",")] for text in lists])


def run_septum(program: Path) -> Result:
    parameters = {
        "layer": "geometry_id",
        "coords": "global_x,global_y,global_z",
        "hit_id": "measurement_id",
        "field": FIELD_TESLA,
        "pt_min": PT_MIN_GEV,
        "max_holes": MAX_HOLES,
    }
    command = [str(program), "run", "tracker", event_file("measurements"), "--table=detector=detector.csv"]
    command += [f"--param={name}={value}" for name, value in parameters.items()]
    command += ["--set=backend=cpu", "--set=threads=1", "--repeat=21", "--report=report.json", "-qo", "septum/"]
    subprocess.run(command, check=True)

    hits = pd.read_csv(next(Path("septum").glob("*.tracks.csv"))).filter(regex=r"^h\d$")
    tracks = [[hit for hit in row if hit >= 0] for row in hits.itertuples(index=False)]
    return Result(json.loads(Path("report.json").read_text())["compute_ms"], tracks)


def read_truth() -> pd.DataFrame:
    """By measurement: its layer, and its particle, which is 0 for a secondary."""
    simulated = pd.read_csv(event_file("hits"))
    links = pd.read_csv(event_file("measurement-simhit-map")).groupby("measurement_id")["hit_id"].first()
    hits = simulated.loc[links].set_index(links.index)
    is_primary = (hits["particle_id_gen"] == 0) & (hits["particle_id_subpart"] == 0)
    layer = hits["geometry_id"] // 2**36
    return pd.DataFrame({"layer": layer, "particle": hits["particle_id_part"].where(is_primary, 0)})


def quality(tracks: list[list[int]]) -> str:
    truth = read_truth()
    particles = pd.read_csv(event_file("particles"), index_col="particle_id_part")
    is_stiff = particles["px"] ** 2 + particles["py"] ** 2 > FINDABLE_PT_GEV**2
    crosses_all = truth.groupby("particle")["layer"].nunique() == LAYERS
    findable = set(particles.index[is_stiff]) & set(crosses_all.index[crosses_all])

    found = []
    for track in tracks:
        [(particle, count)] = Counter(truth["particle"][track]).most_common(1)
        if count > MIN_PURITY * len(track):
            found.append(particle)
    return f"{len(findable & set(found)) / len(findable):.1%} | {1 - len(found) / len(tracks):.2%}"


def main(program: Path, folder: Path, seed: int) -> None:
    write_particles(folder / "particles.csv")
    write_detector()
    detector = acts.examples.GenericDetector(logLevel=QUIET)

    rounds = [(run_acts(detector.trackingGeometry(), seed), run_septum(program)) for _ in range(ROUNDS)]
    print("| | efficiency | fakes | ms |\n|---|---|---|---|")
    for name, results in zip(("ACTS", "septum"), zip(*rounds, strict=True), strict=True):
        milliseconds = statistics.median(result.milliseconds for result in results)
        print(f"| {name} | {quality(results[0].tracks)} | {milliseconds:.0f} |")
    print(f"\nspeed: {statistics.median(peer.milliseconds / own.milliseconds for peer, own in rounds):.0f}×")


if __name__ == "__main__":
    septum = Path(sys.argv[1]).resolve()
    data = Path(sys.argv[2]).resolve()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(septum, data, seed=int(sys.argv[3]) if len(sys.argv) > 3 else 1)

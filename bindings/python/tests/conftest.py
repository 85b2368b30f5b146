import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

CHECKOUT = Path(__file__).resolve().parents[3]

SCALE = """
#include <septum.h>
#include "factor.h"
KERNEL(scale, IN(f32, adc), IN(f32, gain, LEN(adc)), OUT(f32, energy, LEN(adc))) {
    FOR_EACH(i, LEN(adc)) energy[i] = FACTOR * gain[i] * adc[i];
}
"""
CHAIN = """
plugins = ["kernels/scale.c"]
tables.gains.path = "conditions/{run}.csv"
steps = [{ stage = "lookup", with = { from = "gains", key = "channel", columns = "gain" } }, { kernel = "scale" }]
outputs.hits.columns = ["energy"]
"""


def lacks(what):
    """In CI, only a test that needs a GPU may be skipped."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"it needs {what}")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    os.environ["SEPTUM_RTC__CACHE__DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def command():
    """Runs `septum` with the words of a line, and returns what it has printed."""

    def run(line, *more, status=0):
        words = [sys.executable, "-m", "septum", *line.split(), *map(str, more)]
        ran = subprocess.run(words, capture_output=True, text=True, check=False, timeout=120)
        assert ran.returncode == status, ran.stderr
        return ran.stdout + ran.stderr

    return run


@pytest.fixture
def points():
    """Five blobs and some noise."""
    random = np.random.default_rng(1)
    blobs = random.uniform(0, 100, (5, 2)).repeat(4000, 0) + random.normal(0, 2, (20_000, 2))
    xy = np.concatenate([blobs, random.uniform(0, 100, (500, 2))]).astype("f4")
    return {"x": xy[:, 0].copy(), "y": xy[:, 1].copy(), "weight": random.integers(1, 4, len(xy)).astype("f4")}


@pytest.fixture
def chain(tmp_path):
    """A workflow with a source, an include and a side table for each of two runs. The gain is 10 * run + channel."""
    files = {
        "workflow.toml": CHAIN,
        "kernels/scale.c": SCALE,
        "kernels/factor.h": "#define FACTOR 1.0f",
        "conditions/1.csv": "channel,gain\n0,10\n1,11\n",
        "conditions/2.csv": "channel,gain\n0,20\n1,21\n",
    }
    for name, text in files.items():
        path = tmp_path / "chain" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "chain"


@pytest.fixture
def reference_events():
    folder = Path(os.environ.get("TEST_DATA", CHECKOUT.parent / "shared"), "events")
    if not folder.is_dir():
        lacks("the reference data")
    return folder


def assert_same(table, expected):
    """The same columns, types and bytes. `expected` is a dict, or an array with fields."""
    names = list(expected) if isinstance(expected, dict) else list(expected.dtype.names)
    assert list(table) == names
    for name in names:
        assert table[name].dtype == expected[name].dtype, name
        assert table[name].tobytes() == expected[name].tobytes(), name

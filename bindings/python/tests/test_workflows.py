import gc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import septum
from conftest import assert_same

RULE = {"dc": 1, "rhoc": 30, "dm": 2}
HITS = {"run": [1, 1, 1], "channel": [1, 0, 1], "adc": [1.0, 2.0, 3.0]}


def write_workflow(steps):
    Path("w.toml").write_text(f"steps = [{steps}]")
    return "w.toml"


@pytest.mark.parametrize(
    ("workflow", "parameters"), [("clue", {"dc": 3, "rhoc": 20, "summary": "true"}), ("tracker", {"field": 2})]
)
def test_results_have_the_bytes_of_the_command(command, workflow, parameters):
    command(f"generate {workflow} -o input.npy")
    command(f"run {workflow} input.npy -o out --format npy", *(f"-p{key}={own}" for key, own in parameters.items()))

    array = np.load("input.npy")
    for data in ("input.npy", array, pd.DataFrame(array), pa.table({name: array[name] for name in array.dtype.names})):
        outputs = septum.run(workflow, data, parameters)
        assert len(outputs) == len(list(Path("out").glob("*.npy"))) > 0
        for name, table in outputs.items():
            assert_same(table, np.load(f"out/input.{name}.npy"))


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype)


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1)


FORMS = {
    "strided": lambda array: array.repeat(3)[::3],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "read-only": read_only,
    "misaligned": misaligned,
    "float64": lambda array: array.astype("f8"),
    "big-endian": lambda array: array.astype(">f4"),
    "longdouble": lambda array: array.astype(np.longdouble),
    "masked, with nothing masked": np.ma.masked_array,
    "list": lambda array: array.tolist(),
    "objects": lambda array: array.astype(object),
    "strings": lambda array: array.astype(str),
    "series": pd.Series,
    "nullable series": lambda array: pd.Series(array, dtype="Float32"),
    "arrow": pa.array,
    "awkward": ak.Array,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_column_may_come_in_any_form(points, form):
    expected = septum.run("clue", points, **RULE)["points"]
    assert expected["cluster_id"].max() >= 4
    data = {name: FORMS[form](column) for name, column in points.items()}
    assert_same(septum.run("clue", data, **RULE)["points"], expected)


def test_small_types_and_matrices_are_read(points):
    expected = septum.run("clue", points, **RULE)["points"]
    for dtype in ("u1", "i8", "f2"):
        data = {**points, "weight": points["weight"].astype(dtype)}
        assert_same(septum.run("clue", data, **RULE)["points"], expected)
    matrix = np.stack(list(points.values()), 1)
    assert_same(septum.run("clue", matrix, **RULE, coords=["x0", "x1"], weight="x2")["points"], expected)


@pytest.mark.parametrize(
    "missing",
    [
        np.ma.masked_array([1, 2, 3], [0, 1, 0]),
        pd.array([1, None, 3], "Int64"),
        pd.Series([1, None, 3], dtype="Float64"),
        pa.array([1, None, 3]),
        ak.Array([1, None, 3]),
        [1, None, 3],
    ],
)
def test_a_missing_value_is_an_error_and_no_nan(missing):
    workflow = write_workflow('{ stage = "derive", with = { name = "b", value = "a + 1" } }')
    with pytest.raises(septum.InputError, match="`a`.*row 2"):
        septum.run(workflow, {"a": missing})


def test_columns_that_no_step_reads_follow_their_rows():
    frame = pd.DataFrame(
        {
            "x": [1.0, 5.0, 7.0],
            "name": ["a", "b", "ç"],
            "flag": [True, False, True],
            "when": pd.to_datetime(["2020-01-01", "2021-01-01", "2022-01-01"]),
            "count": pd.array([1, None, 3], "Int64"),
        }
    )
    frame.to_parquet("frame.parquet")
    workflow = write_workflow('{ stage = "filter", with = { where = "x > 2" } }')
    for data in (frame, pa.table(frame), "frame.parquet"):
        rows = septum.run(workflow, data, keep="all")["rows"]
        assert rows["name"].tolist() == ["b", "ç"]
        assert rows["flag"].dtype == bool and rows["flag"].tolist() == [False, True]
        assert (rows["when"] == frame["when"].to_numpy()[1:]).all()
        assert rows["count"].tolist() == [None, 3]


def test_booleans_are_integers_in_an_expression():
    workflow = write_workflow('{ stage = "derive", with = { name = "half", value = "(flag + 2) / 2" } }')
    for data in ({"flag": np.array([True, False])}, pa.table({"flag": [True, False]})):
        assert septum.run(workflow, data)["rows"]["half"].tolist() == [1, 1]


def test_lists_give_a_row_for_each_item():
    lists = {"pt": [[1.0, 2.0], [], [3.0]], "run": [7, 8, 9]}
    workflow = write_workflow('{ stage = "derive", with = { name = "sum", value = "pt + run" } }')
    for data in (lists, pd.DataFrame(lists), pa.table(lists), ak.Array(lists)):
        rows = septum.run(workflow, data, keep=["event"])["rows"]
        assert rows["sum"].tolist() == [8, 9, 12]
        assert rows["event"].tolist() == [0, 0, 2]


def test_a_result_shares_nothing_with_the_input_and_outlives_its_engine(points):
    engine = septum.Engine("clue", {"threads": 1}, keep=["x"])
    first = engine.run(points, **RULE)["points"]
    expected = {name: column.copy() for name, column in first.items()}
    assert np.asarray(first["cluster_id"]) is first["cluster_id"]

    points["x"] += 50
    engine.run(points, dc=3, rhoc=1)
    del engine
    gc.collect()
    assert_same(first, expected)


def test_side_tables_follow_the_run_or_are_bound(chain):
    assert septum.run(chain, HITS)["hits"]["energy"].tolist() == [11, 20, 33]
    gains = {"channel": np.array([0, 1]), "gain": np.array([2, 3], "f4")}
    engine = septum.Engine(chain, tables={"gains": gains})
    gains["gain"] *= 2
    assert engine.run(HITS)["hits"]["energy"].tolist() == [3, 4, 9]
    assert engine.run(HITS, tables={"gains": gains})["hits"]["energy"].tolist() == [6, 8, 18]

    pd.DataFrame(HITS).to_csv("first.csv", index=False)
    pd.DataFrame(gains).to_csv("first.gains.csv", index=False)
    beside = septum.run(chain, "first.csv", tables={"gains": "{dir}/{stem}.gains.csv"})
    assert beside["hits"]["energy"].tolist() == [6, 8, 18]


def test_run_sees_each_edit(chain):
    workflow = "chain/workflow.toml"
    assert septum.run(workflow, HITS)["hits"]["energy"][0] == 11
    (chain / "kernels/factor.h").write_text("#define FACTOR 2.0f")
    assert septum.run(workflow, HITS)["hits"]["energy"][0] == 22
    (chain / "conditions/1.csv").write_text("channel,gain\n0,10\n1,12\n")
    assert septum.run(workflow, HITS)["hits"]["energy"][0] == 24


def test_a_configuration_is_a_dict_a_file_a_profile_or_a_variable(points, monkeypatch):
    Path("site.toml").write_text("backend = 'check'")
    nested = {"backend": "check", "rtc": {"launch": {"clue.find_cells": np.int64(64)}}, "rtc.mode": "never"}
    for config in (nested, "site.toml", Path("site.toml"), "check"):
        assert septum.Engine("clue", config).backend == "check"

    septum.run("clue", points, **RULE)
    monkeypatch.setenv("SEPTUM_BACKEND", "nothing")
    with pytest.raises(septum.ConfigError, match="nothing"):
        septum.run("clue", points, **RULE)


def test_threads_share_an_engine(points):
    engine = septum.Engine("clue")
    radii = [0.5, 1, 1.5, 2] * 3
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda dc: engine.run(points, dc=dc, rhoc=30), radii))
    for dc, outputs in zip(radii, results):
        assert_same(outputs["points"], engine.run(points, dc=dc, rhoc=30)["points"])


def test_a_table_may_be_empty():
    labels = septum.run("clue", {"x": np.zeros(0), "y": []}, **RULE)["points"]["cluster_id"]
    assert labels.dtype == np.int32 and len(labels) == 0


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ({"x": [1.0]}, {"coords": ["x", "depth"]}, "`depth`"),
        ({"x": [1.0, np.nan]}, {}, "`x`.*row 2.*NaN"),
        ({"x": ["1", "two"]}, {}, "`x`.*row 2.*two"),
        ({"x": [1j]}, {}, "`x`.*complex"),
        ({"x": [1.0], "y": [1.0, 2.0]}, {}, "`y` has 2 rows"),
        ({"x": np.zeros((2, 2, 2))}, {}, "`x`.*3 dimensions"),
        (np.zeros((2, 2), [("x", "f4")]), {}, "one dimension"),
        ({"x": 1.0}, {}, "`x`.*0 dimensions"),
        ({"x": [1.0]}, {"dcc": 1}, "`dcc`"),
        ({"x": [1.0]}, {"dc": "wide"}, "`dc`.*wide"),
        ({"x": [1.0]}, {"config": {"thraeds": 1}}, "`threads`"),
        ({"x": [1.0]}, {"config": 3}, "`config`"),
        ({"x": [1.0]}, {"tables": {"gains": {"a": [1]}}}, "`gains`"),
        ({"x": [1.0]}, {"tables": pd.DataFrame(HITS)}, "`tables` must be a dict.*DataFrame"),
        ({"x": [1.0]}, {"keep": None}, "`keep` must be a list"),
        ({"x": [1.0]}, {"config": {1: 2}}, "`1`"),
        ("in.root", {"tree": 1}, "`tree` must be a name"),
        ("absent.csv", {}, "absent.csv"),
        (3, {}, "int"),
    ],
)
def test_a_mistake_is_named(data, options, words):
    with pytest.raises(septum.Error, match=words):
        septum.run("clue", data, **{**RULE, **options})


def test_a_column_of_any_type_may_go_unread():
    x = [0.0, 0.5, 9.0]
    expected = septum.run("clue", {"x": x}, dc=1, rhoc=1)["points"]
    for other in (
        np.ones((3, 2, 2)),
        ak.Array([[{"pt": 1}], [], []]),
        ak.Array([{"pt": 1}] * 3),
        ak.Array([[[1]]] * 3),
    ):
        assert_same(septum.run("clue", {"x": x, "other": other}, dc=1, rhoc=1)["points"], expected)
        with pytest.raises(septum.Error, match="`other`.*neither read nor keep"):
            septum.run("clue", {"x": x, "other": other}, dc=1, rhoc=1, keep=["other"])


def test_a_mask_inside_a_list_is_not_dropped():
    with pytest.raises(septum.Error, match="`x`"):
        septum.run("clue", {"x": [np.ma.array([1.0, 2.0], mask=[0, 1]), np.ma.array([3.0])]}, dc=1, rhoc=1)


def test_times_in_multiples_of_a_unit_are_kept():
    kept = septum.run("clue", {"x": [0.0], "t": np.array([2], "m8[10ms]")}, dc=1, rhoc=1, keep=["t"])
    assert kept["points"]["t"][0] == np.timedelta64(20, "ms")


@pytest.mark.parametrize("unit", ["m8[ps]", "M8[fs]", "m8[as]"])
def test_times_finer_than_nanoseconds_are_never_rounded(unit):
    times = np.array([1500], unit)
    kept = septum.run("clue", {"x": [0.0], "t": times}, **RULE, keep=["t"])
    assert kept["points"]["t"].tobytes() == times.tobytes()

    with_lists = {"x": [[0.0]], "t": times}
    septum.run("clue", with_lists, **RULE)
    with pytest.raises(septum.Error, match=r"`t`.*64\[.s\]"):
        septum.run("clue", with_lists, **RULE, keep=["t"])


def test_a_null_list_is_kept_as_masked_and_read_as_empty():
    lists = {"pt": [None, [], [3.0]], "run": [7, 8, 9]}
    masked = {**lists, "pt": np.ma.masked_array(np.array([[1.0], [], [3.0]], object), [1, 0, 0])}
    for data in (lists, masked, pd.DataFrame(lists), pa.table(lists), ak.Array(lists)):
        workflow = write_workflow('{ stage = "derive", with = { name = "b", value = "pt + run" } }')
        assert septum.run(workflow, data)["rows"]["b"].tolist() == [12]
        workflow = write_workflow('{ stage = "derive", with = { name = "b", value = "run" } }')
        kept = septum.run(workflow, data, keep=["pt"])["rows"]["pt"]
        assert np.ma.getmaskarray(kept).tolist() == [True, False, False]
        assert kept[2].tolist() == [3]


def test_a_column_with_two_dimensions_has_a_list_in_each_row():
    workflow = write_workflow('{ stage = "derive", with = { name = "sum", value = "pt + run" } }')
    pt = np.array([[1.0, 2, 3], [4, 5, 6]])
    for form in (pt, np.asfortranarray(pt), pt.astype(object)):
        rows = septum.run(workflow, {"pt": form, "run": [10, 20]}, keep=["event"])["rows"]
        assert rows["sum"].tolist() == [11, 12, 13, 24, 25, 26]
        assert rows["event"].tolist() == [0, 0, 0, 1, 1, 1]


def test_a_matrix_of_one_column_is_a_plain_column(points):
    data = {name: column.reshape(-1, 1) for name, column in points.items()}
    assert_same(septum.run("clue", data, **RULE)["points"], septum.run("clue", points, **RULE)["points"])


def test_a_field_that_is_an_array_gives_the_columns_that_it_does_in_a_file():
    records = np.arange(14.0).view([("a", "f8"), ("v", "f8", 2), ("m", "f8", (2, 2))])
    np.save("in.npy", records)
    workflow = write_workflow('{ stage = "derive", with = { name = "b", value = "v1 + m1_0" } }')
    assert_same(septum.run(workflow, records, keep="all")["rows"], septum.run(workflow, "in.npy", keep="all")["rows"])


def test_a_series_is_a_table_of_its_index_and_its_values(chain):
    gains = pd.DataFrame({"channel": [1, 0], "gain": [3.0, 2.0]}).set_index("channel").gain
    assert septum.run(chain, HITS, tables={"gains": gains})["hits"]["energy"].tolist() == [3, 4, 9]


def test_a_frame_in_place_of_a_dict_is_refused_and_its_columns_may_be_kept():
    frame = pd.DataFrame({"x": [0.0, 1.0], "y": [0.0, 1.0]})
    engine = septum.Engine("clue", keep=frame.columns)
    assert {"x", "y"} <= set(engine.run(frame, **RULE, coords=frame.columns)["points"])
    with pytest.raises(septum.ArgumentError, match="`parameters` must be a dict"):
        engine.run(frame, frame)
    with pytest.raises(septum.ArgumentError, match="`tables` must be a dict"):
        engine.run(frame, tables=frame)


def test_a_column_in_place_of_its_name_is_refused_in_few_words(points):
    frame = pd.DataFrame(points)
    for value in (frame.x, frame.x[:2], frame, points["x"], frame.to_numpy(), [frame.x], pa.array(points["x"])):
        with pytest.raises(septum.ArgumentError, match="^parameter `weight`.{0,200}column's name$"):
            septum.run("clue", frame, **RULE, weight=value)


@pytest.mark.parametrize(("other", "name", "value"), [("energy", "weight", ""), ("posZ", "coords", "x,y")])
def test_advice_on_a_parameter_is_python(other, name, value):
    data = {"x": [0.0], "y": [0.0], other: [1.0]}
    with pytest.raises(septum.InputError, match=f'`{name}="{value}"`'):
        septum.run("clue", data, {**RULE, name: None})
    septum.run("clue", data, {**RULE, name: value})


def test_a_float32_parameter_keeps_its_exact_value():
    Path("w.toml").write_text('parameters.cut = 1\nsteps = [{ stage = "filter", with = { where = "energy > cut" } }]')
    cut = np.float32(0.1)
    energy = np.array([np.nextafter(cut, 0), cut, np.nextafter(cut, 1)], "f4")
    rows = septum.run("w.toml", {"energy": energy}, cut=cut, keep="all")["rows"]
    assert rows["energy"].tolist() == energy[energy > cut].tolist() == [energy[2]]

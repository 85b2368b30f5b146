import gzip
import hashlib
import json
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
import septum
import uproot

DOUBLE = 'steps = [{ stage = "derive", with = { name = "twice", value = "2 * %s" } }]'
EVENTS = {
    "pt": ak.values_astype(ak.Array([[1.5, 2.5], [], [3.5]]), "f4"),
    "run": np.array([7, 8, 9], "u4"),
    "flag": np.array([True, False, True]),
    "label": ak.Array(["a", "", "ç"]),
}
KINDS = ["mktree", "mkrntuple"]


def write(path, kind, **tables):
    with uproot.recreate(Path(path)) as file:
        for name, columns in tables.items():
            getattr(file, kind)(name, columns)


@pytest.fixture(autouse=True)
def workflow(in_own_folder):
    Path("w.toml").write_text(DOUBLE % "pt")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("flags", "class_name"), [("", "TTree"), ("--format rntuple", "ROOT::RNTuple")])
def test_the_command_reads_and_writes_both_kinds(command, kind, flags, class_name):
    write("in.root", kind, events=EVENTS)
    command(f"run w.toml in.root --keep event,run,flag,label -o out.root {flags}")
    with uproot.open("out.root") as file:
        assert file.classnames(cycle=False) == {"rows": class_name}
        rows = file["rows"].arrays()
    assert rows.twice.to_numpy().tobytes() == np.array([3, 5, 7], "f4").tobytes()
    assert rows.event.tolist() == [0, 0, 2] and rows.run.tolist() == [7, 7, 9]
    assert rows.flag.tolist() == [True] * 3 and rows.label.tolist() == ["a", "a", "ç"]
    # An old output is replaced.
    command(f"run w.toml in.root -o out.root {flags}")


@pytest.mark.parametrize("flags", ["--format root", "--format rntuple"])
def test_kept_lists_and_empty_tables_are_written(command, flags):
    Path("in").mkdir()
    write("in/a.root", "mktree", events=EVENTS)
    write("in/b.root", "mkrntuple", events={name: column[:0] for name, column in EVENTS.items()})
    Path("w.toml").write_text(DOUBLE % "run")
    command(f"run w.toml in --keep pt,label -o out {flags}")
    assert uproot.open("out/a.rows.root")["rows"]["pt"].array().tolist() == EVENTS["pt"].tolist()
    assert uproot.open("out/b.rows.root")["rows"].num_entries == 0


@pytest.mark.parametrize("flags", ["--format root", "--format rntuple"])
def test_columns_keep_their_order_and_one_may_be_named_like_a_counter(command, flags):
    events = ak.Array({"run": EVENTS["run"], "pt": EVENTS["pt"], "npt": np.array([0.5, 1.5, 2.5])})
    write("in.root", "mkrntuple", events=events)
    Path("w.toml").write_text(DOUBLE % "run")
    command("run w.toml in.root --keep run,pt,npt -o out.arrow")
    command(f"run w.toml in.root --keep run,pt,npt -o out.root {flags}")
    expected = pa.ipc.open_file("out.arrow").read_all().to_pydict()
    rows = uproot.open("out.root")["rows"].arrays()
    assert [name for name in rows.fields if name != "npt_"] == list(expected)
    assert {name: rows[name].tolist() for name in expected} == expected


def test_a_file_is_known_by_its_first_bytes_and_may_be_gzipped():
    write("in.root", "mktree", events=EVENTS)
    data = Path("in.root").read_bytes()
    Path("at 12:30.dat").write_bytes(data)
    Path("in.root.gz").write_bytes(gzip.compress(data))
    for name in ("at 12:30.dat", "in.root.gz"):
        assert septum.run("w.toml", name)["rows"]["twice"].tolist() == [3, 5, 7]


def test_one_of_several_trees_is_chosen_or_asked_for(command):
    other = {"pt": np.array([10.0])}
    write("usual.root", "mktree", Runs=other, Events=EVENTS)
    assert len(septum.run("w.toml", "usual.root")["rows"]["twice"]) == 3

    write("in.root", "mktree", first=EVENTS, second=other)
    with pytest.raises(septum.InputError, match="in.root.*`first`, `second`.*--tree"):
        septum.run("w.toml", "in.root")
    assert septum.run("w.toml", "in.root", tree="second")["rows"]["twice"].tolist() == [20]
    # A resumed run must not take the output of one tree for that of the other.
    command("run w.toml in.root --tree first -o out/ --resume")
    command("run w.toml in.root --tree second -o out/ --resume --force")
    assert Path("out/in.rows.csv").read_text() == "twice\n20.0\n"


def test_a_path_may_name_its_tree():
    write("in.root", "mktree", first=EVENTS, second={"pt": np.array([10.0])})
    assert septum.run("w.toml", "in.root:second")["rows"]["twice"].tolist() == [20]
    with pytest.raises(septum.ArgumentError, match="`first`.*`second`"):
        septum.run("w.toml", "in.root:second", tree="first")
    write("in.root:second", "mktree", only=EVENTS)
    assert septum.run("w.toml", "in.root:second")["rows"]["twice"].tolist() == [3, 5, 7]


def test_a_side_table_may_be_one_of_several_trees(chain):
    write("two.root", "mktree", gains={"channel": np.array([0, 1]), "gain": np.array([2.0, 3.0])}, other=EVENTS)
    hits = {"run": [1], "channel": [1], "adc": [2.0]}
    with pytest.raises(septum.InputError, match="`FILE.root:gains`"):
        septum.run(chain, hits, tables={"gains": "two.root"})
    with pytest.raises(septum.ArgumentError, match="`FILE.root:TREE`"):
        septum.run(chain, hits, tables={"gains": "two.root"}, tree="gains")

    for gains in (uproot.open("two.root")["gains"], "two.root:gains"):
        assert septum.Engine(chain).run(hits, tables={"gains": gains})["hits"]["energy"].tolist() == [6]
        assert septum.run(chain, hits, tables={"gains": gains})["hits"]["energy"].tolist() == [6]


def test_a_null_list_is_written_as_one_or_refused(command):
    lists = [[1.5], None, []]
    write("in.root", "mkrntuple", events=ak.Array({"pt": [1.0, 2.0, 3.0], "jets": lists}))
    assert "`jets` has missing values" in command("run w.toml in.root --keep jets -o out.root", status=1)
    command("run w.toml in.root --keep jets -o out.root --format rntuple")
    assert uproot.open("out.root")["rows"]["jets"].array().tolist() == lists


def bytes_read():
    counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counters["rchar"])


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_needed_branches_are_read(kind):
    random = np.random.default_rng(1)
    # More entries than are decoded at once.
    columns = {name: random.random(300_000, "f4") for name in ("pt", *(f"other{index}" for index in range(9)))}
    write("in.root", kind, events=columns)
    engine = septum.Engine("w.toml")
    engine.run("in.root")

    before = bytes_read()
    twice = engine.run("in.root")["rows"]["twice"]
    assert bytes_read() - before < Path("in.root").stat().st_size / 3
    assert (twice == 2 * columns["pt"]).all()


def test_records_have_dots_and_other_types_matter_only_if_they_are_read():
    events = ak.Array({"pt": [1.0, 2.0], "vertex": [{"z": 3.0}, {"z": 4.0}], "nested": [[[1]], []], "n": [1, None]})
    write("in.root", "mkrntuple", events=events)
    rows = septum.run("w.toml", "in.root", keep=["vertex.z", "n"])["rows"]
    assert rows["vertex.z"].tolist() == [3, 4] and rows["n"].tolist() == [1, None]
    with pytest.raises(septum.Error, match="`nested`.*var \\* var"):
        septum.run("w.toml", "in.root", keep=["nested"])


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_is_cut_off_is_named_and_nothing_is_written(command, kind):
    write("in.root", kind, events={"pt": np.random.default_rng(1).random(50_000)})
    data = Path("in.root").read_bytes()
    for size in (5, 200, len(data) // 2):
        Path("cut.root").write_bytes(data[:size])
        with pytest.raises(septum.InputError, match="cut.root"):
            septum.run("w.toml", "cut.root")
    assert "cut.root" in command("run w.toml cut.root -o out.root", status=1)
    assert not Path("out.root").exists()


def test_the_report_has_the_digest_of_the_whole_file(command):
    write("in.root", "mktree", events=EVENTS)
    command("run w.toml in.root -o out.csv --report report.json")
    report = json.loads(Path("report.json").read_text())
    assert report["inputs"][0]["sha256"] == hashlib.sha256(Path("in.root").read_bytes()).hexdigest()


@pytest.mark.parametrize(("pattern", "column"), [("nanoAOD*", "Muon_pt"), ("Run2012*", "Muon_pt"), ("*HZZ*", "Jet_Px")])
def test_an_experiment_s_files_are_read_as_uproot_reads_them(reference_events, pattern, column):
    (path,) = reference_events.glob(pattern)
    with uproot.open(path) as file:
        lists = file[file.keys()[0]][column].array()
    Path("w.toml").write_text(DOUBLE % column)
    twice = septum.run("w.toml", path)["rows"]["twice"]
    assert twice.tobytes() == (2 * ak.flatten(lists).to_numpy()).tobytes()

import os
import shutil
import signal
import time
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import pytest
import septum
from conftest import assert_same


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("workers"))
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder}
    with distributed.Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


@pytest.fixture
def files():
    random = np.random.default_rng(1)
    names = [f"{index}.parquet" for index in range(12)]
    for index, name in enumerate(names):
        hits = {"run": 1 + index % 2, "channel": random.integers(0, 2, 100), "adc": random.random(100, "f4")}
        pd.DataFrame(hits).to_parquet(name)
    return names


def test_workers_give_the_results_of_single_runs_without_the_workflow_s_folder(client, chain, files, monkeypatch):
    expected = [septum.run(chain, name) for name in files]
    Path("site.toml").write_text("threads = 2")

    # The workers get copies, so the originals may go before any task starts.
    submit = client.submit

    def remove_and_submit(*arguments, **options):
        shutil.rmtree(chain)
        os.remove("site.toml")
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "submit", remove_and_submit)
    results = septum.dask.run("chain/workflow.toml", files, client=client, config="site.toml")
    for outputs, single in zip(results, expected, strict=True):
        assert_same(outputs["hits"], single["hits"])


def test_a_built_in_workflow_takes_tables_in_memory(client, points):
    (outputs,) = septum.dask.run("clue", [points], dc=1, rhoc=30)
    assert_same(outputs["points"], septum.run("clue", points, dc=1, rhoc=30)["points"])


def test_an_error_comes_back_with_its_class_and_its_file(client, chain, files):
    pd.DataFrame({"run": [1], "channel": [0]}).to_parquet("no-adc.parquet")
    with pytest.raises(septum.Error, match=f"no-adc.parquet: {chain}/workflow.toml.*`adc`"):
        septum.dask.run(chain, [*files, "no-adc.parquet"], client=client)


def test_an_error_leaves_no_work_on_the_cluster(client, chain, files):
    with pytest.raises(septum.Error) as raised:
        septum.dask.run(chain, ["absent.parquet", *files], client=client)
    deadline = time.monotonic() + 30
    while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
        assert time.monotonic() < deadline, f"tasks are left after: {raised.value}"
        time.sleep(0.05)


def test_the_results_are_the_same_when_a_worker_is_killed(client, chain, files):
    class KillOnce(distributed.WorkerPlugin):
        """Kills the first worker that is about to start its third input, with the results that it holds."""

        name = "kill-once"
        started = 0
        mark = str(Path("killed").absolute())

        def transition(self, key, start, finish, **details):
            self.started += finish == "executing" and "job" not in key
            if self.started == 3:
                try:
                    os.mkdir(self.mark)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    client.register_plugin(KillOnce())
    results = septum.dask.run(chain, files, client=client)
    assert Path("killed").exists()
    for outputs, name in zip(results, files, strict=True):
        assert_same(outputs["hits"], septum.run(chain, name)["hits"])

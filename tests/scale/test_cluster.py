"""Results on a Dask cluster are the local ones."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import dask.dataframe as dd
import large
import pandas as pd
import pytest
from distributed import Client
from support import Project, by_name

import mlci
from mlci import column, metrics
from mlci.errors import MlciError
from mlci.testsets.sealing import SealedData

TABLE = large.make_table(3_000)
# Without its dashboard, each process still answers on a port, so that is bound to loopback too.
PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    """A real `dask scheduler` and two `dask worker` processes, which cannot import the tests."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        (folder / "tmp").mkdir()

    def start(self):
        described = self.folder / "scheduler.json"
        self._dask("scheduler", "--port", "0", "--scheduler-file", str(described))
        wait_until(lambda: described.exists() and described.read_text().endswith("}"))
        self.address = json.loads(described.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)
        self.add_workers(2)

    def add_workers(self, count):
        for _ in range(count):
            own = ["--local-directory", str(self.folder), "--memory-limit", "4GiB"]
            self._dask("worker", self.address, "--nthreads", "1", "--no-nanny", *own)
        self.client.wait_for_workers(2, timeout=120)

    def stop(self):
        if hasattr(self, "client"):
            self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()

    def _dask(self, *arguments):
        command = ["env", f"TMPDIR={self.folder / 'tmp'}", Path(sys.executable).with_name("dask")]
        with (self.folder / "log.txt").open("a") as log:
            started = subprocess.Popen(
                [*command, *arguments, *PRIVATE], cwd=self.folder, stderr=log
            )
        self.processes.append(started)


def wait_until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    made = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        made.start()
        yield made
    finally:
        made.stop()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return large.write(TABLE, tmp_path_factory.mktemp("files"))


@pytest.fixture(scope="module")
def expected():
    return large.run(TABLE)


@pytest.fixture(autouse=True)
def shuffle_most_keys(monkeypatch):
    monkeypatch.setattr("mlci.engine.scan.FEW_KEYS", 5)


def test_results_are_the_local_ones(cluster, files, expected):
    found = large.run(files, client=cluster.client)
    large.assert_same(found, expected)
    assert found.failing_rows("flicker").equals(expected.failing_rows("flicker"))


def test_a_shuffle_in_two_stages(cluster, files, monkeypatch):
    monkeypatch.setattr("mlci.parts.cluster.MOST_PIECES", 0)
    monkeypatch.setattr("mlci.parts.frames.PART_ROWS", 450)
    checks = [column("id").unique(), column("rising").quantile(0.9) <= 0, large.ends_high]
    large.assert_same(large.run(files, checks, client=cluster.client), large.run(TABLE, checks))


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_the_workers_predict_and_assert(cluster, tmp_path, suffix):
    getattr(TABLE, f"write_{suffix}")(path := tmp_path / f"rows.{suffix}")
    here = os.getpid()

    @mlci.assertion(per_entity=True)
    def runs_here(inputs, outputs):
        return [os.getpid() == here] * len(inputs)

    model = mlci.Model(lambda batch: time.sleep(0.2) or [os.getpid()] * len(batch))
    checks = [column("prediction").distinct() >= 2, column("prediction").share(here) <= 0]
    suite = mlci.Suite(mlci.Data(path, **large.ROLES), model=model, checks=[*checks, runs_here])
    suite.run(client=cluster.address).raise_if_blocked()


def test_a_file_of_predictions_and_a_gates_rows(cluster, tmp_path):
    rows = TABLE.drop("id").with_row_index("id")
    rows.select("id", prediction=rows["y"].fill_null(0)).reverse().write_csv(tmp_path / "all.csv")
    data = mlci.Data(large.write(rows, tmp_path), id="id", label="y")
    model = mlci.Model(tmp_path / "all.csv")
    suite = mlci.Suite(data, model=model, checks=[metrics.accuracy() >= 1])
    assert suite.run(client=cluster.client).passed
    sealed = SealedData(mlci.Data(rows.tail(1_000), id="id", label="y"))
    try:
        assert "about 33% of" in suite.run(client=cluster.client).results[0].message
    finally:
        SealedData.declared.discard(sealed)


def test_a_dask_frame_as_the_source(cluster):
    source, checks = dd.from_pandas(TABLE.to_pandas(), npartitions=3), large.checks()[::4]
    wanted = large.run(source.compute(), checks)
    large.assert_same(large.run(source, checks, client=cluster.client), wanted)
    large.assert_same(large.run(source, checks), wanted)


def test_a_dask_frame_keeps_its_types_and_may_be_empty():
    sizes = pd.Categorical(["small"] * 9 + ["large"], ["small", "medium", "large"])
    source = dd.from_pandas(pd.DataFrame({"size": sizes, "n": range(10)}), npartitions=3)
    model = mlci.Model(lambda batch: batch["size"].cat.codes)

    def run(rows):
        checks = [column("prediction").max() >= 0]
        return mlci.Suite(mlci.Data(rows), model=model, checks=checks).run().results[0]

    assert (run(source[source["n"] > 4]).value, run(source[source["n"] > 4]).rows) == (2, 5)
    assert run(source[source["n"] > 10]).status == "inconclusive"


def test_an_error_on_a_worker_is_its_check_alone(cluster, files):
    checks = [metrics.accuracy() >= 0, column("signal").mean() >= 0]
    model = mlci.Model(lambda batch: 1 / 0)
    report = mlci.Suite(mlci.Data(files, label="y"), model=model, checks=checks).run(
        client=cluster.client
    )
    assert [one.status for one in report.results] == ["error", "passed"]
    assert "ZeroDivisionError" in report.results[0].message


def test_pytest_and_the_command(cluster, tmp_path):
    project = Project(tmp_path)
    large.write(TABLE, tmp_path / "data")
    project.write(
        "assertions/test_model.py",
        """
        import mlci
        from mlci import column, metrics

        @mlci.assertion
        def too_sure(inputs, outputs):
            return outputs["score"] > 2

        suite = mlci.Suite(
            mlci.Data("data/*.parquet", id="id", label="y"),
            model=mlci.Model("scoring:predict"),
            checks=[metrics.auc().change() >= 0, column("signal").unique(), too_sure],
        )
        """,
    )
    scoring = """
        import os
        def predict(batch):
            assert os.environ["TMPDIR"] == {!r}, "not on a worker"
            return {{"score": batch["signal"].round({})}}
        """
    for digits in (0, 2):
        project.write("scoring.py", scoring.format(str(cluster.folder / "tmp"), digits))
        project.commit(f"Round to {digits} digits")
    both = {
        name: mlci.Model(lambda batch, digits=digits: {"score": batch["signal"].round(digits)})
        for name, digits in (("new", 2), ("old", 0))
    }
    local = mlci.Suite(
        mlci.Data(TABLE, label="y"), model=both["new"], checks=[metrics.auc().change() >= 0]
    ).run(baseline=both["old"])

    (run,) = project.json("run", "HEAD", "--scheduler", cluster.address)
    assert run["passed"], run
    assert by_name(run)["auc.change >="]["value"] == local.results[0].value > 0
    done = project.pytest("--mlci-scheduler", cluster.address)
    assert "3 passed" in done.stdout, done.stdout
    wait_until(lambda: not any((cluster.folder / "tmp").glob("mlci-*")), 30)


def test_an_address_where_nothing_answers(monkeypatch):
    monkeypatch.setattr("mlci.parts.cluster.CONNECT_SECONDS", 0.2)
    suite = mlci.Suite(mlci.Data(TABLE), checks=[column("signal").unique()])
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(MlciError, match="no Dask scheduler answers"):
            suite.run(client=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(MlciError, match="client= takes"):
        suite.run(client=3)


def test_a_worker_killed_midway(cluster, files, tmp_path):
    """By then it holds predictions and shuffled rows, which are lost with it."""

    @mlci.assertion(per_entity=True)
    def ends_high(inputs, outputs):
        with suppress(FileExistsError):
            (tmp_path / "killed").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return (outputs["score"] > 0.9) & (inputs["time"] == inputs["time"].max())

    checks = [metrics.auc() >= 1, column("id").unique(), metrics.log_loss() <= 0]
    found = large.run(files, [*checks, ends_high], client=cluster.client)
    assert [process.poll() for process in cluster.processes].count(-signal.SIGKILL) == 1
    large.assert_same(found, large.run(TABLE, [*checks, large.ends_high]))
    cluster.add_workers(1)

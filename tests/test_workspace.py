import gc
import weakref

import pandas as pd
import pytest

import mlci
from mlci import column, metrics
from mlci.workspace import Workspace


@pytest.mark.parametrize("model", [None, mlci.Model(lambda rows: rows["x"] > 1)])
def test_a_run_lets_go_of_its_table_without_the_cycle_collector(model, monkeypatch):
    tables, table = [], Workspace.table

    def watched(workspace, data):
        tables.append(weakref.ref(found := table(workspace, data)))
        tables.append(weakref.ref(found.frame))
        return found

    monkeypatch.setattr(Workspace, "table", watched)
    data = mlci.Data(pd.DataFrame({"x": [1, 2, 3], "y": [False, True, True]}), label="y")
    checks = [column("x").between(1, 2).named("range")]
    checks += [metrics.accuracy() >= 0.5] if model else []
    gc.disable()
    try:
        report = mlci.Suite(data, model=model, checks=checks).run()
        assert report.failing_rows("range")["x"].to_list() == [3]
        del report
        assert tables
        assert not any(table() is not None for table in tables)
    finally:
        gc.enable()

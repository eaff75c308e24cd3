"""Writes the first suite's file."""

import keyword
import math
import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import polars as pl

from mlci.checks import metrics
from mlci.data.options import FileOptions
from mlci.data.source import Data
from mlci.data.table import Table
from mlci.data.values import NUMBER, kind_of_type, python_values
from mlci.errors import DataError, MlciError, ModelError
from mlci.history.ledger import Ledger
from mlci.models.locating import Locator
from mlci.models.model import Model
from mlci.models.names import is_function
from mlci.plugin.discovery import declarations as load_declarations
from mlci.project import Site, find_root, suites_folder
from mlci.starter import suggesting
from mlci.starter.suggesting import FRESH_ROWS, literal, rounded
from mlci.suite import Suite
from mlci.workspace import Workspace

_WIDTH = 100
_OPTION = (
    rf"(?<= )({'|'.join(option.name for option in fields(FileOptions))})="
    r"""(True|False|"[^"]*"|\[.*?\])?"""
)
_TAKEN = {"column", "data", "metrics", "mlci", "model", "name"}


def write_suite(
    path: Path,
    *,
    label: str | None,
    model: str | None,
    id: str | None,
    **reading: Any,
) -> str:
    """Says what was written. `reading` are `Data`'s options for files."""
    root = find_root(Path.cwd())
    name = _variable(path)
    folder = suites_folder(root)
    target = (root / "assertions" if folder == root else folder) / f"test_{name}.py"
    shown = os.path.relpath(target)
    if target.exists():
        raise MlciError(f"{shown} is already there, and mlci overwrites nothing")

    if folder != root:
        with suppress(MlciError):
            load_declarations(root)  # so that a gate's test set is refused
    source = _from_root(path, root)
    options: dict[str, Any] = {"id": id, "label": label, **FileOptions(**reading).given}
    data = Data(root / source, **options)
    data.site = site = Site(str(target), 0, {})  # not declared in a file yet: its root is this one
    table = _table(data)
    if table.height == 0:
        raise DataError(f"{path} has no rows to learn from")
    frame = table.frame.select(pl.selectors.by_name(*table.schema)).collect()

    checks = _data_checks(frame, id, label)
    header = ["import mlci", "from mlci import column"]
    declarations = []
    if model:
        if label is None:
            raise MlciError("--model needs --label, to judge the model by")
        model = model if is_function(model) else _from_root(Path(model), root)
        options["positive"] = _positive(frame[label].drop_nulls())
        probe = Model(model)
        probe.site = site
        checks += _model_checks(Data(root / source, **options), probe, frame[label].drop_nulls())
        header[1] += ", metrics"
        declarations.append(f"model = mlci.Model({literal(model)})")
    given = "".join(f", {key}={literal(v)}" for key, v in options.items() if v is not None)
    lines = [
        '"""Checks from a profile of the table. Tighten the bounds that you know better."""',
        "",
        *header,
        "",
        _wrapped(f"data = mlci.Data({literal(source)}{given})", ""),
        *declarations,
        "",
        f"{name} = mlci.Suite(data, {'model=model, ' if model else ''}checks=[",
        *(_wrapped(check if check.startswith("#") else f"{check},", "    ") for check in checks),
        "])",
    ]
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("x", encoding="utf-8") as file:
        file.write("\n".join(lines) + "\n")
    findings = "".join(f"\nIt will fail: {flaw}" for flaw in table.flaws.values())
    return f"Wrote {shown} from {table.height:,} rows. Read it, then run: pytest {shown}{findings}"


def _table(data: Data) -> Table:
    """Stray cells are left for the suite to find, but a column's type must be beyond doubt."""
    try:
        with Workspace() as workspace:
            table = workspace.table(data)
        table.require(name for name in table.flaws if table.schema[name] == pl.String)
        table.require(table.roles.columns)
    except DataError as error:
        message = re.sub(_OPTION, _as_flag, str(error))
        if message.startswith("there is no column"):
            message += ". If the file has no header, name them with --columns"
        raise DataError(message) from None
    return table


def _as_flag(option: re.Match[str]) -> str:
    """`Data`'s options as the command line spells them."""
    name, value = option[1].replace("_", "-"), option[2] or ""
    if value == "False":
        return "--month-first" if name == "day-first" else f"--no-{name}"
    return f"--{name}" if value in ("", "True") else f"--{name} {value.strip('[]')}"


def _data_checks(frame: pl.DataFrame, id: str | None, label: str | None) -> list[str]:
    checks = [f"mlci.has_columns({literal(frame.columns)[1:-1]})"]
    by_presence = defaultdict(list)
    for column in frame:
        if least := suggesting.least_presence(column):
            by_presence[least].append(column.name)
    for least, names in sorted(by_presence.items(), reverse=True):
        if len(names) > 2:
            checks.append(f"*(column(name).presence() >= {least} for name in {literal(names)})")
        else:
            checks += [f"column({literal(name)}).presence() >= {least}" for name in names]
    for column in frame:
        suggested = suggesting.column_checks(column, is_id=column.name == id)
        if column.name == label and suggested and suggesting.is_categorical(column.drop_nulls()):
            suggested.append(_balance(column.drop_nulls()))
        checks += [f"column({literal(column.name)}){rest}" for rest in suggested]
    return checks


def _balance(labels: pl.Series) -> str:
    value, count = suggesting.counted(labels).row(-1)
    low, high = suggesting.fresh_share(count, len(labels))
    ends = math.floor(low * 100) / 100, math.ceil(high * 100) / 100
    return f".share({literal(value)}).between({ends[0]}, {ends[1]})"


def _positive(labels: pl.Series) -> Any:
    """The rarer of two classes, where they are not 0 and 1."""
    classes = python_values(suggesting.counted(labels)["value"])
    return classes[0] if len(classes) == 2 and set(classes) != {0, 1} else None


def _model_checks(data: Data, model: Model, labels: pl.Series) -> list[str]:
    measures = {"accuracy()": metrics.accuracy(), "auc()": metrics.auc(), "mae()": metrics.mae()}
    probes = [(measure >= 0).named(call) for call, measure in measures.items()]
    report = Suite(data, model=model, checks=probes).run()
    is_regression = report["accuracy()"].status == "error" and kind_of_type(labels.dtype) == NUMBER
    main, *others = ["mae()"] if is_regression else ["accuracy()", "auc()"]
    if report[main].value is None:
        raise ModelError(report[main].message)
    checks = []
    for result in (report[call] for call in (main, *others) if report[call].interval):
        low, high = result.interval or (0.0, 0.0)
        # From a 95% interval on this table to a rare miss on a fresh sample.
        luck = (high - low) * math.sqrt(1 + len(labels) / min(len(labels), FRESH_ROWS))
        if is_regression:
            checks.append(f"metrics.mae() <= {literal(rounded(result.value + luck, up=True))}")
        else:
            luck /= 1.5 if result.name == "auc()" else 1  # its interval is already conservative
            checks.append(
                f"metrics.{result.name} >= {max(0, math.floor((result.value - luck) * 100) / 100)}"
            )
    allowed = rounded(report[main].value / 50, up=True, digits=1)
    change = f"metrics.{main}.change() {f'<= {literal(allowed)}' if is_regression else '>= -0.01'}"
    try:
        Locator(Ledger.at(model.site.root()), model, "").today()
    except MlciError:
        return [
            *checks,
            "# Once git tracks the model, compare each commit with the last good one:",
            f"# {change},",
        ]
    return [*checks, change]


def _variable(path: Path) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", path.name.partition(".")[0].lower()).strip("_") or "table"
    if name[0].isdigit():
        return f"table_{name}"
    return f"{name}_checks" if keyword.iskeyword(name) or name in _TAKEN else name


def _from_root(path: Path, root: Path) -> str:
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
    return (whole.relative_to(root) if whole.is_relative_to(root) else whole).as_posix()


def _wrapped(code: str, indent: str) -> str:
    """Breaks a long line after commas, but never within a string."""
    lines = [indent]
    for piece in re.findall(r'(?:"(?:\\.|[^"\\])*"|[^",])+,?|,', code):
        if len(lines[-1] + piece) > _WIDTH and lines[-1].strip():
            lines.append(f"{indent}    {piece.lstrip()}")
        else:
            lines[-1] += piece
    return "\n".join(lines)

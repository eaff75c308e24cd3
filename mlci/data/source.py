"""`Data`: a table's source and the roles of its columns."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from mlci.data.detections import BOX, emptied, read_coco, read_mot
from mlci.data.files import find_files, read_files
from mlci.data.frames import is_table, read_frame
from mlci.data.options import FileOptions
from mlci.data.table import Roles, Table
from mlci.data.values import as_class, column_name, plain
from mlci.errors import DataError, DeclarationError, MlciError
from mlci.project import Site
from mlci.text import summary_of

Name = str | int
Files = str | os.PathLike[str]


class Data:
    """A table and the roles of its columns. Nothing is read until a check needs it.

    `source` is a path or glob, a pandas, polars or Arrow table, or a function that returns one.
    `score` names the positive class's column, or maps each class to its column.

    The options from `columns` on are for text files and workbooks, and an error names the one that
    a file needs. `columns` names the columns where there is no header, `skip_rows` counts the rows
    above the table, `totals` says whether its last row is one of totals, and `text` lists columns
    to take as they are written.
    """

    def __init__(
        self,
        source: Any,
        *,
        id: Name | None = None,
        label: Name | None = None,
        prediction: Name | None = None,
        score: Name | Sequence[Name] | Mapping[Any, Name] | None = None,
        entity: Name | None = None,
        time: Name | None = None,
        box: Sequence[Name] | None = None,
        positive: Any = None,
        columns: Sequence[str] | None = None,
        encoding: str | None = None,
        separator: str | None = None,
        quoted: bool = True,
        skip_rows: int | None = None,
        totals: bool | None = None,
        sheet: str | None = None,
        decimal: str | None = None,
        day_first: bool | None = None,
        text: Sequence[str] = (),
    ) -> None:
        is_path = isinstance(source, str | os.PathLike)
        if not (is_path or is_table(source) or callable(source)):
            raise DeclarationError(
                "Data takes a path, a pandas, polars or Arrow table, or a function that returns "
                f"one; it was given a {type(source).__name__}"
            )
        if box is not None and (
            isinstance(box, str) or not isinstance(box, Sized) or len(box) != 4
        ):
            raise DeclarationError("box= takes four column names: left, top, width and height")
        self.source = source
        self.options = FileOptions(
            columns, encoding, separator, quoted, skip_rows, totals, sheet, decimal, day_first, text
        )
        if self.options.given and is_table(source):
            raise DeclarationError(f"{next(iter(self.options.given))}= is for a file, not a table")
        self.roles = Roles(
            id=_name(id),
            label=_name(label),
            prediction=_name(prediction),
            score=_score_columns(score),
            entity=_name(entity),
            time=_name(time),
            box=tuple(str(name) for name in box or ()),
            positive=as_class(plain(positive)),
        )
        if self.roles.label in self.roles.outputs:
            raise DeclarationError(f"column {label!r} cannot be both the label and an output")
        self.site = Site.of_caller()

    @classmethod
    def mot(cls, files: Files, *, truth: bool = False, min_score: float | None = None) -> "Data":
        """Detections or tracks in MOTChallenge's text format, one file for each video.

        With `truth` they are ground truth, which has no scores.
        """

        def read(root: Path) -> pl.DataFrame:
            return read_mot(find_files(root, os.fspath(files)), truth=truth)

        return cls._of_boxes(files, read, truth, min_score)

    @classmethod
    def coco(
        cls,
        files: Files,
        *,
        images: Files | None = None,
        truth: bool = False,
        min_score: float | None = None,
    ) -> "Data":
        """Detections in COCO's JSON: a list of results, or a data set with its annotations.

        `images` is the data set that a list of results is about, and names its videos and frames.
        """

        def read(root: Path) -> pl.DataFrame:
            about = [] if images is None else find_files(root, os.fspath(images))
            return read_coco(find_files(root, os.fspath(files)), about, truth=truth)

        role = {"label" if truth else "prediction": "category"}
        return cls._of_boxes(files, read, truth, min_score, **role)

    @classmethod
    def _of_boxes(
        cls,
        files: Files,
        read: Callable[[Path], pl.DataFrame],
        truth: bool,
        min_score: float | None,
        **roles: Any,
    ) -> "Data":
        if truth and min_score is not None:
            raise DeclarationError("ground truth has no scores, so it takes no min_score")

        def source() -> pl.DataFrame:
            boxes = read(data.site.root())
            return boxes if min_score is None else emptied(boxes, pl.col("score") >= min_score)

        source.__name__ = repr(os.fspath(files))
        score = None if truth else "score"
        data = cls(source, entity="video", time="frame", box=BOX, score=score, **roles)
        return data

    def expect(self, names: Iterable[str]) -> None:
        """Columns that will be asked for, so that a file may name them in another letter case."""
        self.options = replace(self.options, declared=self.options.declared.union(names))

    def read(self) -> Table:
        try:
            source = self.source() if callable(self.source) else self.source
            if isinstance(source, str | os.PathLike):
                return read_files(self.site.root(), os.fspath(source), self.roles, self.options)
            return read_frame(source, self.roles, self.options.declared)
        except MlciError:
            raise
        except Exception as error:
            raise DataError(f"cannot read {self}: {summary_of(error)}") from error

    def __repr__(self) -> str:
        if isinstance(self.source, str | os.PathLike):
            return f"Data({os.fspath(self.source)!r})"
        return f"Data({getattr(self.source, '__name__', type(self.source).__name__)})"


def _name(name: Name | None) -> str | None:
    return None if name is None else column_name("a role", name)


def _score_columns(score: Any) -> str | dict[Any, str] | None:
    if isinstance(score, Mapping):
        return {plain(label): str(name) for label, name in score.items()}
    if isinstance(score, list | tuple):
        names = [str(name) for name in score]
        if all(name.startswith("score_") for name in names):
            return {name.removeprefix("score_"): name for name in names}
        return dict(enumerate(names))
    return _name(score)

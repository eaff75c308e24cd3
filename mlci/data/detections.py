"""Reads the MOTChallenge and COCO formats into one table of boxes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from mlci.data.layout import ROW, read_cells
from mlci.data.options import FileOptions
from mlci.data.values import NUMBER, kind_of_type
from mlci.errors import DataError
from mlci.history.lfs import content_of
from mlci.text import show

BOX = ("left", "top", "width", "height")
_MOT = ("frame", "track", *BOX, "score")


def read_mot(paths: Sequence[Path], *, truth: bool) -> pl.DataFrame:
    videos: dict[str, Path] = {}
    for path in paths:
        if (first := videos.setdefault(_video(path), path)) != path:
            raise DataError(f"{first} and {path} are both of the video {_video(path)}: name one")
    boxes = pl.concat(
        _mot(content_of(path)).insert_column(0, pl.lit(v).alias("video"))
        for v, path in videos.items()
    )
    boxes = boxes.with_columns(pl.col("track").replace(-1, None))
    # In ground truth, the seventh field says whether the box counts.
    return emptied(boxes, pl.col("score") != 0).drop("score") if truth else boxes


def _video(path: Path) -> str:
    """A's, from A/det/det.txt, A/gt.txt or A.txt."""
    if not path.name.lower().startswith(("det.", "det_", "gt.", "gt_")):
        return path.name.removesuffix(".gz").rpartition(".")[0] or path.name
    return (path.parent.parent if path.parent.name in ("det", "gt") else path.parent).name


def _mot(path: Path) -> pl.DataFrame:
    types = {name: pl.Int64 if name in _MOT[:2] else pl.Float64 for name in _MOT}
    if path.stat().st_size == 0:  # nothing was detected
        return pl.DataFrame(schema=types)
    cells, _ = read_cells(path, FileOptions(columns=(), are_fixed=True))
    rows = cells.drop_in_place(ROW)
    if cells.width < len(_MOT):
        raise DataError(f"{path.name} has {cells.width} columns; a MOT file has {', '.join(_MOT)}")
    columns = []
    for name, text in zip(_MOT, cells, strict=False):
        values = text.cast(pl.Float64, strict=False).fill_nan(None)
        whole = (values % 1 == 0) | (types[name] == pl.Float64)
        for at in (values.is_null() | ~whole).arg_true().head(1):
            raise DataError(f"{path.name}, row {rows[at]}: {name} cannot be {show(text[at])}")
        columns.append(values.cast(types[name]).alias(name))
    return pl.DataFrame(columns)


def read_coco(paths: Sequence[Path], images: Sequence[Path], *, truth: bool) -> pl.DataFrame:
    """Where the images name no video and frame, they are one video, numbered by their ids."""
    named = [image for path in images for image in _listed(_json(path), "images", path)]
    parts = [_coco(path, named, truth) for path in paths]
    if len(parts) > 1:
        pairs = zip(paths, parts, strict=True)
        parts = [part.with_columns(pl.col("video").fill_null(path.stem)) for path, part in pairs]
    boxes = pl.concat(parts, how="diagonal_relaxed")
    return boxes.with_columns(pl.col("video").fill_null(0))


def _coco(path: Path, named: list[dict[str, Any]], truth: bool) -> pl.DataFrame:
    content = _json(path)
    if isinstance(content, dict):
        named = named or content.get("images", [])
        content = _listed(content, "annotations", path)
    images = {image["id"]: image for image in named}
    rows = []
    for at, found in enumerate(content):
        needed = ("image_id", "category_id", "bbox", *(() if truth else ("score",)))
        if absent := [key for key in needed if key not in found]:
            hint = "; for ground truth, give truth=True" if absent == ["score"] else ""
            raise DataError(f"{path.name}: box {at} has no {absent[0]}{hint}")
        if len(found["bbox"]) != len(BOX):
            raise DataError(f"{path.name}: box {at} must be [{', '.join(BOX)}]")
        if images and found["image_id"] not in images:
            raise DataError(
                f"{path.name}: box {at} is of image {found['image_id']}, which is not listed"
            )
        if not found.get("iscrowd"):
            track = found.get("track_id", found.get("instance_id"))
            rows.append(
                (found["image_id"], *found["bbox"], found.get("score"), found["category_id"], track)
            )
    rows += [(image, *[None] * 7) for image in sorted(images.keys() - {row[0] for row in rows})]
    names = ["image", *BOX, "score", "category", "track"]
    boxes = pl.DataFrame(rows, schema=names, orient="row", infer_schema_length=None)
    of_rows = [images.get(row[0], {}) for row in rows]
    frames = [image.get("frame_id", row[0]) for image, row in zip(of_rows, rows, strict=True)]
    places = pl.DataFrame({"video": [image.get("video_id") for image in of_rows], "frame": frames})
    if kind_of_type(places["frame"].dtype) != NUMBER:  # names have no order, so each stands alone
        places = places.with_columns(video=pl.col("frame"), frame=0)
    files = pl.Series("file_name", [image.get("file_name") for image in of_rows], pl.String)
    boxes = places.hstack([*boxes.cast(dict.fromkeys([*BOX, "score"], pl.Float64)), files])
    return boxes.drop("score") if truth else boxes


def _json(path: Path) -> Any:
    return json.loads(content_of(path).read_bytes())


def _listed(content: Any, key: str, path: Path) -> list[dict[str, Any]]:
    if not isinstance(content, dict) or not isinstance(content.get(key), list):
        raise DataError(f"{path.name} has no list of {key}, as a COCO data set has")
    return list(content[key])


def emptied(boxes: pl.DataFrame, kept: pl.Expr) -> pl.DataFrame:
    """Without the other boxes. A frame that loses all of them keeps a row with none."""
    marked = boxes.with_columns(__kept=kept.fill_null(False))
    frame = pl.struct("video", "frame")
    stays = pl.col("__kept") | (~pl.col("__kept").any().over(frame) & frame.is_first_distinct())
    of_box = pl.selectors.by_name(*BOX, "score", "category", "track", require_all=False)
    return (
        marked.filter(stays).with_columns(pl.when("__kept").then(of_box).name.keep()).drop("__kept")
    )

"""Predicts in a process of its own. Run as a script, with the folder that holds its job."""

from __future__ import annotations

import importlib.util
import json
import sys
from pathlib import Path


def _import_mlci() -> None:
    """By its place: this interpreter may lack mlci, and must not gain mlci's neighbours."""
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("mlci", here.parent / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules["mlci"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["mlci"])


def main(folder: Path) -> None:
    _import_mlci()
    import pandas as pd

    from mlci.errors import MlciError, ModelError
    from mlci.models.calling import Request, predict
    from mlci.models.imports import is_project_code, project_modules

    job = json.loads((folder / "job.json").read_text("utf-8"))
    root, working_top, top = Path(job["root"]), Path(job["working_top"]), Path(job["top"])

    def moved(entry: str) -> str:
        # An editable install or PYTHONPATH points at the working tree.
        path = Path(entry).resolve()
        return (
            str(top / path.relative_to(working_top))
            if is_project_code(path, working_top)
            else entry
        )

    sys.path[:] = [str(root), str(root / "src"), *map(moved, [*job["paths"], *sys.path])]
    inputs = pd.read_feather(folder / "inputs.arrow")
    names = {str(name): name for name in inputs.columns}
    try:
        outputs = predict(
            job["source"], root, Request(**job["request"]), lambda n: inputs[[names[c] for c in n]]
        )
        if top != working_top and (strays := project_modules(working_top)):
            raise ModelError(
                f"it imported {strays[0]} from the working tree and not from its own commit"
            )
        outputs.to_feather(folder / "outputs.arrow", compression="uncompressed")
    except MlciError as error:
        (folder / "error.txt").write_text(str(error), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

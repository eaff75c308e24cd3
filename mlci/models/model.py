"""`Model`: where predictions come from."""

import itertools
import os
from collections.abc import Sequence
from typing import Any

from mlci.data.files import TABLE_SUFFIXES, format_suffix
from mlci.errors import DeclarationError, ModelError
from mlci.models.names import is_function
from mlci.options import whole_number
from mlci.project import Site
from mlci.results import ModelRecord

_NUMBERS = itertools.count()


class Model:
    """A model file, `"package.module:function"`, a file of predictions joined by id, or an object.

    `features` are the columns that it receives: by default those it was fitted on, else every
    column without a role. With `threshold`, the prediction is `score >= threshold`. `setup` is a
    shell command to run in the export of a commit, and `python` the interpreter for the model.
    `timeout` is the seconds allowed for `setup`, for loading, and for each batch.
    """

    def __init__(
        self,
        source: Any,
        *,
        features: Sequence[str | int] | None = None,
        threshold: float | None = None,
        batch_size: int = 65_536,
        python: str | os.PathLike[str] | None = None,
        setup: str | None = None,
        timeout: float = 600,
    ) -> None:
        self.source = os.fspath(source) if isinstance(source, os.PathLike) else source
        is_object = not isinstance(self.source, str)
        if is_object and not (callable(source) or hasattr(source, "predict")):
            raise DeclarationError(
                'Model takes a file, "module:function", a function or an object with predict(); '
                f"it was given a {type(source).__name__}"
            )
        if is_object and (python or setup):
            raise DeclarationError("python= and setup= are for a model in a file or a module")
        if isinstance(features, str) or (features is not None and len(features) == 0):
            raise DeclarationError("features= takes a list of column names")
        if threshold is not None and threshold != threshold:
            raise DeclarationError("threshold is a number, not NaN")
        if not isinstance(timeout, int | float) or not timeout > 0:
            raise DeclarationError(f"timeout is a number of seconds above 0, not {timeout!r}")
        self.features = None if features is None else tuple(str(name) for name in features)
        self.threshold = None if threshold is None else float(threshold)
        self.batch_size = whole_number("batch_size", batch_size)
        self.python = None if python is None else os.fspath(python)
        self.setup = setup
        self.timeout = timeout
        self.site = Site.of_caller()
        self._number = next(_NUMBERS)

    @property
    def identity(self) -> str:
        """The same for models that give the same raw outputs, in every process of one run."""
        source = self.source if isinstance(self.source, str) else (self.site, self._number)
        return repr((source, self.site.root(), self.features, self.batch_size, self.python))

    def overdue(self) -> ModelError:
        return ModelError(
            f"it gave no answer within {self.timeout:g} s; Model(timeout=) allows more"
        )

    def record(self) -> ModelRecord | None:
        """What would find it at a commit. An object, or a file outside the project, has none."""
        source = self.source
        if not isinstance(source, str):
            return None
        if not is_function(source):
            root = self.site.root()
            # Not resolved: the file may be a link into a cache, and git knows it by the link.
            source = os.path.relpath(root / source, root).replace(os.sep, "/")
            if source.startswith("../"):
                return None
        return ModelRecord(source=source, features=self.features, threshold=self.threshold)

    def __repr__(self) -> str:
        name = getattr(self.source, "__name__", type(self.source).__name__)
        return f"Model({self.source!r})" if isinstance(self.source, str) else f"Model({name})"


def is_predictions(source: object) -> bool:
    is_file = isinstance(source, str) and not is_function(source)
    return is_file and format_suffix(str(source)) in TABLE_SUFFIXES

"""Finds what a model was at another commit, even under another name."""

import re
from pathlib import Path, PurePosixPath

from mlci.errors import ModelError
from mlci.history.ledger import Ledger
from mlci.history.repository import literal, short
from mlci.models.model import Model
from mlci.models.names import is_function
from mlci.results import ModelRecord
from mlci.text import listing

_MODEL_SUFFIXES = {".joblib", ".onnx", ".pickle", ".pkl", ".skops"}
_DECLARED = re.compile(r"""\bModel\(\s*(?:source\s*=\s*)?["']([^"'\n]+)["']""")
_QUOTED = re.compile(r"""["']([^"'\s]+)["']""")


class Locator:
    def __init__(self, ledger: Ledger, model: Model, suite: str) -> None:
        self.ledger, self.repository = ledger, ledger.repository
        self.model, self.suite = model, suite
        self.root = model.site.root()

    def today(self) -> ModelRecord:
        """The model as declared. It must be one that git could hold other versions of."""
        record = self.model.record()
        if record is None:
            kind = "outside the project" if isinstance(self.model.source, str) else "an object"
            raise ModelError(
                f'it is {kind}, so it has no history: use a committed file or "module:function", '
                "or pass a Model as the baseline"
            )
        head, paths = self.repository.head, self._paths(record.source)
        tracked = any(
            self.repository.tracks(p) or (head and self.repository.holds(head, p)) for p in paths
        )
        if not (tracked or self.model.setup):
            raise ModelError(
                f"git does not track {record.source}, so it has no history: add it, or give "
                "Model(setup=...) a command that fetches or builds it"
            )
        return record

    def at(self, commit: str) -> ModelRecord | None:
        """None only where there was truly no model yet."""
        today = self.today()
        for run in reversed(self.ledger.runs(commit)):
            if self.suite in run.models:
                return run.models[self.suite]
            for name, record in run.models.items():  # the suite may have been renamed since
                if record.source == today.source and not self._is_declared(name):
                    return record
        for source in (self._declared_then(commit), today.source, self._renamed_from(commit)):
            if source and self.holds(commit, source):
                return today.model_copy(update={"source": source})
        if traces := self._traces(commit):
            if self.model.setup:
                return today
            raise ModelError(
                f"{today.source} is not in {short(commit)}, yet it is no first model, as there was "
                f"{listing(traces, 3)}. Rename a model in a commit of its own, or judge the commit "
                "before the rename first"
            )
        return today if self.model.setup else None

    def is_first(self, commit: str) -> bool:
        """Whether nothing shows that a model was there by this commit."""
        declared = _DECLARED.findall(self._declaring_text(commit))
        return not self._traces(commit) and self.today().source not in declared

    def _is_declared(self, suite: str) -> bool:
        assignment = rf"^{suite.partition('.')[0]} *[=:]"
        return self.repository.attempt("grep", "-qE", assignment, "--", "*.py")[0] == 0

    def _paths(self, source: str) -> list[str]:
        """Where in the repository the source's file could be."""
        names = [source]
        if is_function(source):
            module = source.partition(":")[0].replace(".", "/")
            names = [f"{module}.py", f"{module}/__init__.py"]
        folders = ["", "src"] if is_function(source) else [""]
        if is_function(source):  # pytest also imports from beside the suite
            folders.append(str(Path(self.model.site.file).resolve().parent))
        paths = [self.root / folder / name for folder in folders for name in names]
        top = self.repository.top
        return [path.relative_to(top).as_posix() for path in paths if path.is_relative_to(top)]

    def holds(self, commit: str, source: str) -> bool:
        return any(self.repository.holds(commit, path) for path in self._paths(source))

    def _declaring_text(self, commit: str) -> str:
        paths = self._paths(str(Path(self.model.site.file).resolve()))
        return "".join(
            self.repository.attempt("cat-file", "blob", f"{commit}:{p}")[1] for p in paths
        )

    def _declared_then(self, commit: str) -> str | None:
        """The source that this model's took the place of in the declaring file, if plainly one."""
        file = Path(self.model.site.file)
        now = set(_DECLARED.findall(file.read_text("utf-8", "replace") if file.is_file() else ""))
        then = set(_DECLARED.findall(self._declaring_text(commit)))
        replaced = then - now
        return replaced.pop() if len(replaced) == 1 and now - then == {self.model.source} else None

    def _renamed_from(self, commit: str) -> str | None:
        source = self.today().source
        renames = ("--find-renames", "--diff-filter=R", "--name-status")
        fields = self.repository.names("diff", *renames, "HEAD")
        fields += self.repository.names("log", *renames, "--format=", f"{commit}..HEAD")
        if len(self.repository.lineage("HEAD")) == 1:  # a shallow clone lacks the commits between
            fields = self.repository.names("diff", *renames, commit)
        for start in self._paths(source):
            path = start
            for old, new in zip(fields[1::3], fields[2::3], strict=True):  # newest first
                path = old if new == path else path
            if path != start and (self.repository.top / path).is_relative_to(self.root):
                before = (self.repository.top / path).relative_to(self.root).as_posix()
                if not is_function(source):
                    return before
                module = before.removeprefix("src/").removesuffix(".py").removesuffix("/__init__")
                return f"{module.replace('/', '.')}:{source.partition(':')[2]}"
        return None

    def _traces(self, commit: str) -> list[str]:
        """Signs that a model was there by this commit, though perhaps under another name."""
        git, source = self.repository, self.today().source
        paths = self._paths(source)
        traces = [source] if git.git("rev-list", "-1", commit, "--", *map(literal, paths)) else []
        for earlier in git.lineage(commit):
            traces += [
                r.models[self.suite].source
                for r in self.ledger.runs(earlier)
                if self.suite in r.models
            ]
        suffixes = _MODEL_SUFFIXES | (
            {PurePosixPath(source).suffix} if not is_function(source) else set()
        )
        deleted = git.names("diff", "--no-renames", "--diff-filter=D", "--name-only", commit)
        traces += [path for path in deleted if PurePosixPath(path).suffix in suffixes]

        plain = ("--no-color", "--no-ext-diff", "--no-renames", "--unified=0")
        lines = git.git("diff", *plain, commit, "--", "*.py").splitlines()
        gone, come = (
            {q for line in lines if line[:1] == sign for q in _QUOTED.findall(line)}
            for sign in "-+"
        )
        for mention in sorted(gone - come):
            looks_like_one = is_function(mention) or PurePosixPath(mention).suffix in suffixes
            if looks_like_one and (self.model.setup or self.holds(commit, mention)):
                traces.append(mention)
        return list(dict.fromkeys(traces))

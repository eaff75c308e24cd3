"""`Gate`: a condition on a sealed test set, with a budget of uses."""

import os
from typing import Any

from mlci.data.source import Data
from mlci.errors import DeclarationError
from mlci.gate.condition import Mode, passable
from mlci.gate.levels import Adaptivity, Level
from mlci.gate.methods import Method, clause_tests
from mlci.gate.metric import Given, Metric
from mlci.models.model import Model
from mlci.project import Site
from mlci.testsets.budget import Terms
from mlci.testsets.sealing import SealedData
from mlci.text import listing, summary_of

_YAML_TYPES = {"condition": str, "reliability": float, "mode": str, "adaptivity": str, "steps": int}


class Gate:
    """An ease.ml/ci condition, such as `n - o > -0.02 +/- 0.01`. pytest collects it as one test.

    With probability `reliability`, none of the `steps` verdicts that `data` gives is wrong.
    `adaptivity` is "full" to see each verdict, "firstChange" to end the set at the first pass, or
    "none" to hide verdicts until the set is retired. `metric` replaces accuracy as `n` and `o`.
    """

    def __init__(
        self,
        condition: str,
        *,
        data: Data,
        model: Model,
        reliability: float,
        mode: Mode = "fp-free",
        adaptivity: Adaptivity = "full",
        steps: int = 1,
        method: Method = "exact",
        metric: Given = None,
    ) -> None:
        if not isinstance(data, Data):
            raise DeclarationError("a gate takes its test set as mlci.Data(...)")
        if not isinstance(model, Model):
            raise DeclarationError("a gate takes its model as mlci.Model(...)")
        self.metric = Metric.of(metric)
        self.condition = passable(condition, mode, accuracy=self.metric.scoring.is_accuracy)
        # Refuses unusable options here, where the traceback shows the declaration.
        level = Level(reliability, adaptivity, steps)
        clause_tests(self.condition, mode, method, level, self.metric.scoring)
        self.reliability, self.adaptivity, self.steps = reliability, adaptivity, steps
        self.mode, self.method = mode, method
        self.data, self.model = data, model
        self.sealed = SealedData(data)
        self.site = Site.of_caller()

    @classmethod
    def from_yaml(
        cls, path: str | os.PathLike[str], *, data: Data, model: Model, **options: Any
    ) -> "Gate":
        """Reads the `ml:` block of an ease.ml/ci file. Its `script` gives way to `model`."""
        import yaml

        try:
            # Everything is read as text, since YAML's own rules take `1e-2` for text anyway.
            document = yaml.load((Site.of_caller().root() / path).read_bytes(), yaml.BaseLoader)
            return cls(data=data, model=model, **_options_in(document) | options)
        except (OSError, yaml.YAMLError, RecursionError) as error:
            raise DeclarationError(f"cannot read {path}: {summary_of(error)}") from None
        except ValueError as error:
            raise DeclarationError(f"{path}: {error}") from None

    @property
    def scored_by(self) -> str:
        """All that decides a row's score, so that no verdict is replayed for another metric."""
        positive = None if self.metric.scoring.is_accuracy else self.data.roles.positive
        return self.metric.name + ("" if positive is None else f" for {positive!r}")

    @property
    def terms(self) -> Terms:
        return Terms(reliability=self.reliability, adaptivity=self.adaptivity, steps=self.steps)

    def __bool__(self) -> bool:
        raise DeclarationError("a gate is not asserted: give it a variable in a test file")

    def __repr__(self) -> str:
        return f"<gate {self.condition} on {self.data}>"


def _options_in(document: object) -> dict[str, Any]:
    block = document.get("ml") if isinstance(document, dict) else None
    entries: list[Any] = block if isinstance(block, list) else [block]
    if not all(isinstance(entry, dict) for entry in entries):
        raise DeclarationError("it needs an `ml:` block with lines such as `- steps: 32`")
    options: dict[str, Any] = {}
    for key, text in (pair for entry in entries for pair in entry.items() if pair[0] != "script"):
        if key not in _YAML_TYPES or key in options:
            raise DeclarationError(f"{key!r} is repeated, or is not one of {listing(_YAML_TYPES)}")
        try:
            # The paper sends hidden verdicts to an address, as in `none -> team@example.org`.
            options[key] = _YAML_TYPES[key](text.partition("->")[0].strip())
        except (ValueError, AttributeError):
            raise DeclarationError(f"{key} cannot be {text!r}") from None
    if absent := [key for key in ("condition", "reliability") if key not in options]:
        raise DeclarationError(f"the `ml:` block lacks {listing(absent)}")
    return options

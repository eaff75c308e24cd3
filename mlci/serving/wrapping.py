"""Observes each batch that a predicting function is given, together with its answer."""

import copy
import functools
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar, cast

import polars as pl

from mlci.errors import DeclarationError
from mlci.serving.correcting import Corrector
from mlci.serving.delivery import Batch, Malformed
from mlci.serving.inbox import as_batch
from mlci.serving.telling import cause_of
from mlci.serving.worker import Worker

F = TypeVar("F", bound=Callable[..., Any])


def wrapped(predict: F, started: Callable[[], Worker], corrector: Corrector | None) -> F:
    """`started` gives this process's worker, which is another after a fork."""
    if not callable(predict):
        raise DeclarationError(f"wrap() takes a function, not a {type(predict).__name__}")

    def answered(batch: Batch | Malformed, answer: Any) -> Any:
        worker = started()
        if isinstance(batch, Batch):
            try:
                batch = replace(batch, answer=_copied(answer), is_answered=True)
                if corrector:
                    answer, count = corrector.corrected(replace(batch, answer=answer))
                    worker.counts["corrected"] += count
            except (Exception, pl.exceptions.PanicException) as error:
                worker.counts["errors"] += 1
                worker.labels.put(Malformed(f"an answer was left uncorrected: {cause_of(error)}"))
        worker.rows.put(batch)
        return answer

    # As a method's decorator it is also given the instance, before the batch.
    code = predict.__code__ if inspect.isfunction(predict) else None
    skipped = int(bool(code and code.co_varnames[:1] in (("self",), ("cls",))))

    def first(arguments: tuple[Any, ...], named: dict[str, Any]) -> Batch | Malformed:
        return as_batch(next(iter([*arguments[skipped:], *named.values()]), None))

    async def later(batch: Batch | Malformed, answer: Awaitable[Any]) -> Any:
        return answered(batch, await answer)

    @functools.wraps(predict)
    def plain(*arguments: Any, **named: Any) -> Any:
        batch, answer = first(arguments, named), predict(*arguments, **named)
        return (later if inspect.iscoroutine(answer) else answered)(batch, answer)

    @functools.wraps(predict)
    async def awaited(*arguments: Any, **named: Any) -> Any:
        return await later(first(arguments, named), predict(*arguments, **named))

    is_async = any(map(inspect.iscoroutinefunction, (predict, type(predict).__call__)))
    return cast(F, awaited if is_async else plain)


def _copied(answer: Any) -> Any:
    if isinstance(answer, dict):
        return {name: copy.copy(values) for name, values in answer.items()}
    return copy.copy(answer)

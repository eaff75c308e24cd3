"""GitHub Actions' workflow commands, which mark the lines that declare failed checks."""

from collections.abc import Iterator, Mapping

from mlci.results import Run
from mlci.text import full_name

Places = Mapping[tuple[str, str], tuple[str, int]]
"""The file and line of each suite's and check's name."""

_MOST_OF_A_LEVEL = 10
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ":": "%3A", ",": "%2C"}


def command(level: str, message: str, **properties: object) -> str:
    escaped = {k: str(v).translate(str.maketrans(_IN_PROPERTY)) for k, v in properties.items()}
    listed = ",".join(f"{name}={value}" for name, value in escaped.items())
    return f"::{f'{level} {listed}'.strip()}::{message.translate(str.maketrans(_IN_MESSAGE))}"


def annotations(run: Run, places: Places, warnings: list[str]) -> Iterator[str]:
    """GitHub shows ten of each level, so the last says how many more there are."""
    levels = {"error": [], "warning": [command("warning", text, title="mlci") for text in warnings]}
    for result in run.results:
        key = (result.suite, result.name)
        place = dict(zip(("file", "line"), places.get(key, ()), strict=False))
        place["title"] = full_name(*key)
        if not result.holds:
            level = "error" if result.blocks and not run.override else "warning"
            levels[level].append(command(level, result.message, **place))
        if result.is_gate and "alarm" in result.details:
            levels["warning"].insert(0, command("warning", result.details["alarm"], **place))
    for level, commands in levels.items():
        if len(commands) > _MOST_OF_A_LEVEL:
            more = f"{len(commands) - _MOST_OF_A_LEVEL + 1} more are in the job summary"
            commands[_MOST_OF_A_LEVEL - 1 :] = [command(level, more, title="mlci")]
        yield from commands

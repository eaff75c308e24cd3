import itertools

import pytest

import mlci


@pytest.fixture
def watching(tmp_path):
    """Makes monitors, each in a new folder unless one is named, and closes them."""
    made, numbers = [], itertools.count()

    def monitor(suite, directory=None, **options):
        directory = tmp_path / (directory or f"monitoring{next(numbers)}")
        made.append(mlci.Monitor(suite, directory=directory, **options))
        return made[-1]

    yield monitor
    for each in made:
        each.close()

"""One view of git for all that a pytest process does, so that it fetches the ledger once."""

import pytest

from mlci.history.checkout import Checkout

_CHECKOUT = pytest.StashKey[Checkout]()


def checkout_of(config: pytest.Config) -> Checkout:
    if _CHECKOUT not in config.stash:
        config.stash[_CHECKOUT] = Checkout(config.option.mlci_baseline)
        config.add_cleanup(config.stash[_CHECKOUT].close)
    return config.stash[_CHECKOUT]

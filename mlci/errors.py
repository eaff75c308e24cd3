"""The errors that mlci raises on purpose. Their messages name the cause and need no traceback."""


class MlciError(Exception):
    """Something that the user can put right."""


class DeclarationError(MlciError, ValueError):
    """A check, suite or option that makes no sense, whatever the data."""


class DataError(MlciError):
    """A table that cannot be read, or that does not suit a check."""


class ModelError(MlciError):
    """A model that cannot be loaded, or whose answer cannot be used."""


class HistoryError(MlciError):
    """A revision or a ledger that cannot be read or written."""


class NoRepository(HistoryError):
    """There is no history at all, which is not the same as one that cannot be read."""


class NothingDeclared(DeclarationError):
    """The project has no suite and no gate."""

"""Git revisions, exports of them, and the ledger."""

"""`mlci init`: a first suite, from a profile of a table."""

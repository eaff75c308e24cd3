"""The same suite over live traffic, or over a log of it."""

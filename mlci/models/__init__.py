"""Models: loading them, calling them, and finding them at other commits."""

"""Work on a table one part at a time, in this process or on a Dask cluster."""

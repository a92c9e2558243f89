"""All that knows of Dask: tasks, pieces and pairing."""

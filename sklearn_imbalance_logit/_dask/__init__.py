"""All that knows of Dask, through its public interface: tasks, pieces and pairing."""

"""Computing the missing replicates, in worker processes or on a Dask cluster."""

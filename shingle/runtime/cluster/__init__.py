"""Work on a Dask cluster. docs/cluster.md is the manual.

Dask is imported only once a scheduler is named.
"""

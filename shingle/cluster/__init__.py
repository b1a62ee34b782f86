"""Work on a Dask cluster. docs/cluster.md is the manual.

Only `connection` imports Dask, and only once it has to talk to a scheduler.
"""

"""Where work runs: in worker processes, or on a cluster."""

"""Real-music tasks, their scorer, and a runner that compares Shingle with its peers.

The families in `tracks.tsv` are model-labelled, and incomplete.
"""


class BenchmarkError(Exception):
    """A task cannot be built, run or scored. The message says why."""

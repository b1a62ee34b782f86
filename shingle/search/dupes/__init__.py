"""Group a catalogue's duplicates, from what it stores: no audio is read.

`proposing` finds pairs in about linear time, `confirming` aligns each, and `grouping` joins them.
"""

from shingle.search.dupes.grouping import find_dupes

__all__ = ["find_dupes"]

"""Group a catalogue's duplicates, and say which files to keep.

From what is stored, `proposing` finds pairs in about linear time, `confirming` aligns them, and
`grouping` joins them. Then a group's files are read, if they are there: `comparing` finds what
audibly differs, `quality` grades them, and `choosing` sorts them into versions, best first.
"""

from shingle.search.dupes.grouping import find_dupes

__all__ = ["find_dupes"]

"""Search a catalogue against itself: each track is a query of all the others.

`asking` runs one track's query, on its file or else on what `recalling` makes of its stored signs.
`journal` keeps the answers, so that none is sought twice, and `pairing` makes pairs of them.
"""

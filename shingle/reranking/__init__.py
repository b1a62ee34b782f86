"""Stage 5: Pohle's normalisations, which take the hubs out of track distances.

Distances are positive, in matrices with a row for each track and a column for each reference.
"""

"""Stage 4: where a query follows a track, and how closely.

A tempo is track time over query time, and a pitch is the semitones by which the query is higher.
"""

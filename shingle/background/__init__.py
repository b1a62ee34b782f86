"""Stage 2: how far apart the shingles of unrelated tracks are, which sets `x_thresh`.

A distance is 2 − 2·cos between unit vectors, from 0 to 4.
"""

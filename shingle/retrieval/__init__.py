"""Stage 3: the stored shingles within `x_thresh` of a query's, counted by track.

Candidates are parallel arrays, with positions in frames (LFCC) or in profiles (PCP).
"""

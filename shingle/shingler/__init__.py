"""Stage 1: from samples to frames and shingles.

Time runs along the first axis of every array, with a frame every 100 ms. Band magnitudes are
frames × 237, an LFCC frame has 20 values, a detail frame 128, and a pitch-class profile 3 × 12.
"""

"""Covers: the same piece, with no audio in common."""

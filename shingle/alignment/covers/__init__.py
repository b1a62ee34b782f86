"""Performances of one piece, aligned on pitch-class profiles of 0.6 s."""

"""Shingle."""

"""Shared audio, aligned on detail frames of 100 ms."""

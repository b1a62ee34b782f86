"""Shared audio: copies and remixes."""

"""The stages put together, on one version of a catalogue."""

"""What a catalogue keeps, and all that writes to it. docs/format.md describes the tables."""

"""Long trials of a catalogue: kills, a full disk, crowds, damaged files and planted duplicates.

Run `python -m tools.trials --help`. The tests run short, seeded versions of some.
"""

"""Fit the shipped background models on the benchmark's music, for each preset.

Run it after any change to the shingles or their hashing:

    python -m tools.fit_backgrounds
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from shingle import Catalogue
from shingle.background.model import SHIPPED_FILE
from shingle.settings import PRESETS
from tools.benchmark.build import MUSIC
from tools.benchmark.corpus import load_tracks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/shingle-benchmark")
    paths = [track.path for track in load_tracks(MUSIC, parser.parse_args().cache)[::3]]
    models = {}
    for preset in PRESETS:
        with TemporaryDirectory() as folder:
            catalogue = Catalogue(folder, create=True, settings=preset)
            catalogue.index(*paths)
            fits = catalogue.calibrate()
        models[preset] = {space.lower(): asdict(fit.gate) for space, fit in fits.items()}
        print(preset, *fits.values(), sep="\n")
    rounded = json.loads(json.dumps(models), parse_float=lambda text: round(float(text), 4))
    SHIPPED_FILE.write_text(json.dumps(rounded, indent=1) + "\n")


if __name__ == "__main__":
    main()

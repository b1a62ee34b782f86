"""How far other encodings, and other audio, lie from the limit at which labels pass."""

import subprocess
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from shingle import Samples, Settings
from shingle.arrays import Floats
from shingle.decoding import Recording, Source
from shingle.shingler.details import details_of, signs_of
from shingle.shingler.lfcc import relief_of
from shingle.shingler.listening import Listening
from shingle.storage import sameness

RATE_HZ = 44_100
# None but the Vorbis and Opus files says how long its encoder's delay is.
ENCODINGS = {
    "128k.mp3": "-b:a 128k -write_xing 0",
    "32k.mp3": "-b:a 32k -ar 22050 -write_xing 0",
    "96k.aac": "-b:a 96k",
    "48k.aac": "-b:a 48k -ar 22050",
    "48k.opus": "-b:a 48k",
    "q2.ogg": "-q:a 2",
}
VOICE_DB = (-6, -12)
VOICE_PERIOD_S, VOICE_S = 20, 12
WORD_S = 0.5


def run(root: Path, tracks: Sequence[str], voices: Sequence[str]) -> dict[str, str]:
    """For each kind of pair, taken both ways: how many pass, and their likenesses."""
    speech = np.concatenate([_audio(voice) for voice in voices])
    likenesses: dict[str, list[float]] = defaultdict(list)
    for number, track in enumerate(tracks):
        music = _audio(track)
        music *= 0.5 / np.abs(music).max()
        soundfile.write(original := root / "original.wav", music, RATE_HZ)
        others: dict[str, Source] = {}
        for name, options in ENCODINGS.items():
            command = ["ffmpeg", "-v", "error", "-y", "-i", str(original), *options.split()]
            subprocess.run([*command, root / name], check=True)
            others[name] = root / name
        voice = np.resize(np.roll(speech, number * 7 * RATE_HZ), len(music))
        voice *= music.std() / speech.std()
        seconds = np.arange(len(music)) / RATE_HZ
        verses = voice * (seconds % VOICE_PERIOD_S < VOICE_S)
        for level_db in VOICE_DB:
            mix = music + 10 ** (level_db / 20) * verses
            others[f"a voice at {level_db} dB"] = Samples(mix, RATE_HZ)
        in_middle = np.abs(seconds - seconds.mean()) < VOICE_S / 2
        in_word = np.abs(seconds - seconds[np.argmax(voice * in_middle)]) < WORD_S / 2
        others["one word added"] = Samples(music + voice * in_word, RATE_HZ)
        others["one word's time muted"] = Samples(music * ~in_word, RATE_HZ)
        signs = _signs(original)
        for name, other in others.items():
            likenesses[name] += [
                sameness.reframed_likeness(other, signs, Settings()),
                sameness.reframed_likeness(original, _signs(other), Settings()),
            ]
    return {
        name: f"{np.sum(np.array(found) >= sameness.REFRAMED_LIKENESS)} of {len(found)} pass; "
        f"least, median and most: {np.quantile(found, [0, 0.5, 1]).round(3)}"
        for name, found in likenesses.items()
    }


def _audio(file: str) -> Floats:
    return np.concatenate([block.copy() for block in Recording(file, RATE_HZ).blocks()])


def _signs(source: Source) -> sameness.Signs:
    bands = np.concatenate([block.bands for block in Listening(source, Settings())])
    return sameness.parse(signs_of(details_of(relief_of(bands))).tobytes())

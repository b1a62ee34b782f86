import ctypes
import os

import soundfile

from shingle import Catalogue, Samples


def obey_permissions():
    """For `preexec_fn`: even root then heeds a file's mode."""
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(24, 1)  # PR_CAPBSET_DROP, CAP_DAC_OVERRIDE


def paths_in(folder):
    return sorted(path for track in Catalogue(folder).tracks() for path in track.paths)


def audio_of(file, start_s=0, seconds=None):
    data, rate_hz = soundfile.read(file)
    stop = None if seconds is None else round((start_s + seconds) * rate_hz)
    return Samples(data[round(start_s * rate_hz) : stop], rate_hz)


def sources_of(folder, file):
    """The tracks in which a clip of the file is found."""
    matches = Catalogue(folder).query(audio_of(file, 2, 5), mode="copy").matches
    return [match.track for match in matches]

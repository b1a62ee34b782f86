"""Train the network that takes speech and noise out of a query. It needs the `train` extra.

Music, voices and noises are mixed at random, and the network is scored by what the search needs:
how far the cleaned query's detail frames agree with the signs that a catalogue keeps of the music.
None of the music or voices is the benchmark's.
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.signal import fftconvolve
from torch import Tensor
from torch.nn import functional

from shingle import AudioError, Settings
from shingle.alignment.copies.aligner import NULL_DEVIATION, STILL_NORM, WHITENING_RIDGE
from shingle.arrays import Floats
from shingle.decoding import Recording
from shingle.shingler import details, lfcc, spectrum, unmasking
from shingle.shingler.unmasking import BINS, DILATIONS, HOP_SAMPLES, LOCAL, RATE_HZ, WINDOW_SAMPLES
from shingle.units import BANDS
from tools.benchmark.corpus import CACHE, TRAINING_MUSIC, load_tracks, unpack

VOICES = "asterisk-core-sounds-fr-g722", "asterisk-core-sounds-ru-g722", "fillets-ng-data-nl"
WIDTH, LOCAL_WIDTH = 128, 8
CLIP_SAMPLES = 384 * HOP_SAMPLES
BATCH = 6
Weights = dict[str, Tensor]


@dataclass
class Studio:
    """Draws a clip of music, and the same clip as it might be heard."""

    music: list[Floats]
    voices: list[Floats]
    noises: list[Floats]
    rng: np.random.Generator

    def pair(self) -> tuple[Floats, Floats]:
        rng, music = self.rng, self.clip(self.music)
        heard = self.room(music) if rng.random() < 0.4 else music
        if rng.random() < 0.55:
            other, level_db = self.clip(self.voices), rng.uniform(-30, -8)
            other = self.room(other, wet=0.3) if rng.random() < 0.15 else other
            other += self.hiss() * 10 ** (rng.uniform(-60, -30) / 20)
        else:
            crowd = sum(self.clip(self.voices) for _ in range(rng.integers(1, 6)))
            parts = self.room(np.asarray(crowd)), self.clip(self.noises), self.hiss()
            other = np.asarray(
                sum(
                    gain * levelled(part)
                    for gain, part in zip(rng.random(3) ** 2, parts, strict=True)
                )
            )
            level_db = rng.uniform(-20, -2)
        mixed = 10 ** (level_db / 20) * self.coloured(heard) + self.coloured(other)
        return music, levelled(mixed)

    def clip(self, pool: list[Floats]) -> Floats:
        """At another speed, which makes more voices and instruments of the same material."""
        source, speed = pool[self.rng.integers(len(pool))], 2 ** self.rng.uniform(-0.25, 0.25)
        places = self.rng.integers(len(source)) + speed * np.arange(CLIP_SAMPLES)
        left, shares = places.astype(np.int64), (places % 1).astype(np.float32)
        early, late = (source[(left + n) % len(source)] for n in (0, 1))
        return levelled(early + shares * (late - early))

    def room(self, signal: Floats, wet: float = 2) -> Floats:
        decay = np.linspace(0, -3, int(self.rng.uniform(0.15, 1) * RATE_HZ))
        response = (self.rng.standard_normal(len(decay)) * 10**decay).astype(np.float32)
        response *= self.rng.uniform(0, wet) / np.linalg.norm(response)
        response[0] = 1
        return levelled(fftconvolve(signal, response)[: len(signal)])

    def hiss(self) -> Floats:
        return self.coloured(self.rng.standard_normal(CLIP_SAMPLES, np.float32), self.rng.random())

    def coloured(self, signal: Floats, slope: float = 0) -> Floats:
        bins = np.fft.rfft(signal, norm="ortho")
        octaves = np.log2(np.arange(len(bins)) / len(bins) + 0.01)
        knots = np.linspace(octaves[0], 0, 6)
        gains = np.interp(octaves, knots, self.rng.normal(0, 0.6, 6) - slope * knots)
        return levelled(np.fft.irfft(bins * np.exp2(gains).astype(np.float32), norm="ortho"))


def levelled(signal: ArrayLike) -> Floats:
    return np.asarray(signal / (np.std(np.asarray(signal)) + 1e-6), np.float32)


def decoded(files: Iterable[Path], blocks: int) -> Iterator[Floats]:
    for file in files:
        try:
            yield np.concatenate(list(islice(Recording(file, RATE_HZ).blocks(), blocks)))
        except AudioError:
            continue


def talk(files: list[Path], rng: np.random.Generator) -> list[Floats]:
    """Runs of utterances, with short breaths between."""
    said = []
    for signal in decoded(files, 1):
        loud = np.flatnonzero(np.abs(signal) > 0.03 * np.abs(signal).max())
        if len(loud) > RATE_HZ // 2:
            breath = int(rng.uniform(0.05, 0.5) * RATE_HZ)
            said.append(np.pad(levelled(signal[loud[0] : loud[-1]]), (0, breath)))
    return [np.concatenate(said[start : start + 5]) for start in range(0, len(said), 5)]


def first_weights() -> Weights:
    def drawn(*shape: int, gain: float) -> Tensor:
        return gain * torch.randn(shape) / shape[-2] ** 0.5

    weights = {
        "rises": drawn(BINS, WIDTH, gain=0.4),
        "spectrum": drawn(BINS, WIDTH, gain=0.3),
        "entry_bias": torch.zeros(WIDTH),
        "kernels": drawn(len(DILATIONS), 3, WIDTH, WIDTH, gain=0.3),
        "biases": torch.zeros(len(DILATIONS), WIDTH),
        "exit": drawn(WIDTH, BINS, gain=0.05),
        "exit_bias": torch.zeros(BINS),
        "local": drawn(LOCAL_WIDTH, LOCAL + 1, gain=0.7),
        "local_bias": torch.zeros(LOCAL_WIDTH, 1),
        "local_exit": 0.1 * torch.randn(LOCAL_WIDTH),
        "rule": torch.tensor([1, -1, *[0.0] * (LOCAL - 1)]),  # at first, every rise is turned down
    }
    return {name: values.requires_grad_() for name, values in weights.items()}


def cleaned(weights: Weights, clips: list[Floats]) -> Tensor:
    """What `unmasking.unmasked` does, in a form that has gradients."""
    bins = np.stack([unmasking.short_spectra(clip) for clip in clips])
    inputs = zip(*(unmasking.network_inputs(np.abs(own)) for own in bins), strict=True)
    levels, local = (torch.from_numpy(np.stack(part)) for part in inputs)
    state = local[:, 0] @ weights["rises"] + levels @ weights["spectrum"] + weights["entry_bias"]
    for kernels, bias, dilation in zip(
        weights["kernels"], weights["biases"], DILATIONS, strict=True
    ):
        padded = functional.pad(state.relu(), (0, 0, dilation, dilation))
        taps = [padded[:, tap * dilation :][:, : state.shape[1]] for tap in range(3)]
        state = state + torch.cat(taps, dim=2) @ kernels.flatten(0, 1) + bias
    logits = state.relu() @ weights["exit"] + weights["exit_bias"]
    flat = torch.cat([logits[:, None], local], dim=1).flatten(2)
    hidden = (weights["local"] @ flat + weights["local_bias"]).relu()
    shared = weights["rule"][None] @ flat + weights["local_exit"][None] @ hidden
    gains = shared.reshape(logits.shape).sigmoid()
    parts = torch.fft.irfft(torch.from_numpy(bins) * gains, WINDOW_SAMPLES, norm="ortho")
    thirds = (parts * torch.from_numpy(unmasking.TAPER)).split(HOP_SAMPLES, dim=2)
    summed = thirds[0][:, 2:] + thirds[1][:, 1:-1] + thirds[2][:, :-2]
    return summed.flatten(1)[:, :CLIP_SAMPLES]


class Details:
    """The shingler's detail frames, in a form that has gradients."""

    def __init__(self) -> None:
        self._size = size = Settings().fft_samples
        filters = spectrum.band_filters(RATE_HZ / size).apply(np.eye(size // 2 + 1, dtype="f4"))
        self._filters = torch.from_numpy(filters)
        self._basis = torch.from_numpy(details.detail_basis().apply(np.eye(BANDS, dtype="f4")))
        self._to, self._from = map(torch.from_numpy, (lfcc.TO_NODES, lfcc.FROM_NODES))

    def __call__(self, samples: Tensor) -> Tensor:
        windows = samples.unfold(1, self._size, RATE_HZ // 10) * torch.hann_window(self._size)
        bands = torch.fft.rfft(windows).abs() @ self._filters
        nodes = self._moving_mean(bands @ self._to, 15)
        nodes = nodes + 0.15 * nodes.mean(dim=2, keepdim=True) + 1e-9
        fine = torch.log1p(bands / (1.4 * nodes @ self._from)) @ self._basis
        fine = fine - self._moving_mean(fine, 31)
        return fine[:, 1:] - 0.5 * fine[:, :-1]

    @staticmethod
    def _moving_mean(frames: Tensor, length: int) -> Tensor:
        places = torch.arange(frames.shape[1])
        near = ((places[:, None] - places).abs() <= length // 2).float()
        return near / near.sum(dim=1, keepdim=True) @ frames


def strengths(ours: Tensor, theirs: Tensor) -> Tensor:
    """Of each clip, as the aligner would measure it."""
    frames = functional.normalize(ours, dim=2, eps=STILL_NORM)
    covariance = (frames.mT @ frames).detach()
    covariance /= covariance.diagonal(dim1=1, dim2=2).mean(dim=1)[:, None, None] + 1e-9
    white = frames @ torch.linalg.inv(covariance + WHITENING_RIDGE * torch.eye(frames.shape[2]))
    white = functional.normalize(white, dim=2) * frames.norm(dim=2, keepdim=True)
    total = (white * theirs.sign()).sum(dim=(1, 2)) / frames.shape[2] ** 0.5
    return total / NULL_DEVIATION / (white.square().sum(dim=(1, 2)) + 10).sqrt()


def train(studio: Studio, steps: int) -> Weights:
    weights, frames_of, recent = first_weights(), Details(), []
    rates = [1.5e-3 if values.numel() > 100 else 1.5e-2 for values in weights.values()]
    optimiser = torch.optim.AdamW([{"params": [values]} for values in weights.values()])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, steps, pct_start=0.05)
    for step in range(1, steps + 1):
        music, heard = zip(*(studio.pair() for _ in range(BATCH)), strict=True)
        theirs = frames_of(torch.from_numpy(np.stack(music)))
        found = strengths(frames_of(cleaned(weights, list(heard))), theirs)
        optimiser.zero_grad()
        loss = -torch.log(found.clamp(min=-5) + 8).mean()  # a faint clip matters most
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        optimiser.step()
        schedule.step()
        recent.append(found.mean().item())
        if step % 200 == 0:
            print(f"step {step}: mean strength {np.mean(recent[-200:]):.2f}", flush=True)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, required=True, help="a folder of LibriSpeech's FLAC")
    parser.add_argument("--noise", type=Path, required=True, help="a folder of ESC-10's Ogg files")
    parser.add_argument("--cache", type=Path, default=CACHE)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    voices = talk(sorted(args.speech.rglob("*.flac")), rng)
    for package in VOICES:
        files = sorted(unpack(package, args.cache).rglob("*"))
        spoken = [f for f in files if f.suffix in (".g722", ".ogg") and f.stat().st_size > 20_000]
        voices += talk([spoken[n] for n in rng.permutation(len(spoken))[:200]], rng)
    music = decoded((track.path for track in load_tracks(TRAINING_MUSIC, args.cache)), 6)
    noises = decoded(sorted(args.noise.rglob("*.ogg")), 1)
    weights = train(Studio(list(music), voices, list(noises), rng), args.steps)
    halves = {name: values.detach().half().numpy() for name, values in weights.items()}
    np.savez(unmasking.WEIGHTS_FILE, allow_pickle=False, **halves)


if __name__ == "__main__":
    main()

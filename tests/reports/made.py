"""Results made by hand, for what a writer does with any search's answer."""

import csv
from io import StringIO

from shingle import Match, Result, Segment
from shingle.reports.formats import writer
from shingle.reports.passages import KINDS


def part(start, end, track_start=0, tempo=1, pitch=0, **rest):
    track_end = track_start + tempo * (end - start)
    return Segment(start, end, track_start, track_end, tempo, pitch, **rest)


def match(name, *segments, **rest):
    known = {"kind": min((s.kind for s in segments), key=KINDS.index), "segments": segments}
    figures = {"score": 20, "shingles": 9, "distance": 1, "reranked_distance": 1, "coverage": 0.5}
    track = {"track": f"/music/{name}.ogg", "tags": {}, "other_paths": ()}
    return Match(**known | figures | track | {"false_alarm_chance": 0} | rest)


def result(*matches, seconds=600, query="show.wav"):
    return Result(query, seconds, matches)


def written(name, results, **options):
    stream = StringIO()
    writer(name, **options)(results, stream)
    return stream.getvalue()


def rows(text, *columns):
    every = list(csv.DictReader(StringIO(text)))
    return [tuple(row[name] for name in columns) for row in every] if columns else every

"""A long query is shared among threads."""

import threading
from itertools import count

import numpy as np
import pytest

from shingle import Catalogue, Samples
from shingle.runtime.threads import Threads
from shingle.search import cover_watch, query
from shingle.search.copies import Matcher
from shingle.search.cover_watch import CoverWatch
from tests.asking import RATE, audio


def test_the_result_is_the_same_for_any_number_of_threads(six_tracks, monkeypatch):
    monkeypatch.setattr(query, "WINDOW_SECONDS", (3, 12, 3))
    monkeypatch.setattr(cover_watch, "WINDOW", (100, 300, 0))
    programme = Samples(np.concatenate([audio("low-tide", 5, 30), audio("cover", 0, 35)]), RATE)
    alone = Catalogue(six_tracks).query(programme, jobs=1, nearest=4)
    (segment,) = alone.matches[0].segments  # which runs through three windows
    assert (segment.query_start, segment.query_end) == pytest.approx((0, 25), abs=1)

    for search in (Matcher, CoverWatch):  # each passes only if two of its windows are under way
        meeting, calls = threading.Barrier(2, timeout=60), count()

        def prepare(*arguments, real=search.prepare, meeting=meeting, calls=calls):
            if next(calls) < 2:
                meeting.wait()
            return real(*arguments)

        monkeypatch.setattr(search, "prepare", prepare)
    (shared,) = Catalogue(six_tracks).query_many(programme, jobs=3, nearest=4)
    assert shared == alone


def test_threads_keep_just_ahead_and_end_with_their_block():
    before, items = threading.active_count(), count()
    with Threads(3) as threads:
        answers = threads.map(lambda item: 1 / (2 - item), items)
        assert [next(answers), next(answers)] == [0.5, 1]
        assert next(items) == 2 + 3
        with pytest.raises(ZeroDivisionError):
            next(answers)
    assert threading.active_count() == before


def test_a_clip_starts_no_thread():
    with Threads(3) as threads:
        assert list(threads.map(lambda _: threading.get_ident(), [0])) == [threading.get_ident()]

import pytest

from tools.benchmark import BenchmarkError
from tools.benchmark.score import score

CATALOGUE = {
    "families": {"a": "A", "a2": "A", "b": "B", "c": "C"},
    "albums": {"a": "one", "a2": "one", "b": "one", "c": "two"},
    "works": {},
}


def span(start, end, **more):
    return {
        "query_start": start,
        "query_end": end,
        "track_start": 30,
        "tempo": 1,
        "pitch": 0,
    } | more


def part(family, album, start=0, end=10, known=True):
    names = {"family": family, "album": album, "track": family.lower()}
    return span(start, end, known=known, work=None, **names)


def match(track, *segments, kind="copy", score=1):
    return {"track": track, "kind": kind, "score": score, "segments": list(segments)}


def truth(task, **queries):
    rows = [{"query": name, "condition": "clean", "parts": p} for name, p in queries.items()]
    return CATALOGUE | {"task": task, "queries": rows}


def test_rankings_do_not_depend_on_verdicts():
    known = [part("A", "one")]
    near = [match(name, kind="unrelated", score=3 - n) for n, name in enumerate(["c", "a", "a2"])]
    answers = {"first": [match("a2", kind="unrelated", score=9)], "second": near}
    figures = score(truth("copy", first=known, second=known), answers)
    assert (figures["hit mean"], figures["ranked first clean"]) == (0, 0.5)
    assert figures["precision at 70% recall"] == pytest.approx(2 / 3)


def test_excerpts():
    known, stranger = [part("A", "one")], [part("X", "one", known=False)]
    task = truth("copy", right=known, relative=known, second=known, missed=known, other=stranger)
    answers = {
        "right": [match("a", span(0, 10, pitch=0.5))],
        "relative": [match("a2", kind="remix")],
        "second": [match("c"), match("a", span(0, 4))],
        "other": [match("b"), match("c", kind="cover")],
    }
    assert score(task, answers) == {
        "hit mean": 0.5,
        "hit clean": 0.5,
        "right kind": 0.5,
        "false alarms": 1,
        "same-album alarms": 1,
        "false covers": 1,
        "occurrences": 0.5,
        "placed": 1,
        "tempo within 2%": 1,
        "pitch within 0.3": 0,
        "queries": 5,
    }


def test_splices_count_instants():
    task = truth("splice", q=[part("A", "one", 0, 10), part("C", "two", 10, 20)])
    figures = score(task, {"q": [match("a", span(2, 12))]})
    expected = {"precision": 0.8, "recall": 0.4, "f1": 16 / 30, "median edge error s": 2}
    assert figures == pytest.approx(expected)


def test_strangers_are_judged_by_what_is_playing():
    task = truth("strangers", q=[part("A", "one", 0, 900), part("speech", "speech", 900, 1800)])
    matches = [
        match("a", span(0, 10)),
        match("b", span(10, 20), span(899, 910), span(950, 960), kind="remix"),
        match("c", span(30, 90), kind="cover"),
        match("a2", span(950, 960), kind="unrelated"),
    ]
    assert score(task, {"q": matches}) == {
        "false segments": 2,
        "same-album segments": 1,
        "false cover segments": 1,
        "same-album cover segments": 0,
        "hours": 0.5,
    }


def test_covers_rank_without_the_query_and_with_distractors():
    works = {"a": "A", "a2": "A", "b": "B"}
    task = {"task": "folders", "families": works}
    task["queries"] = [{"query": name, "work": work} for name, work in works.items()]
    answers = {
        "a": [match("a", score=9), match("a2", kind="cover", score=5)],
        "a2": [match("distractor", kind="cover", score=4), match("a", kind="unrelated", score=3)],
    }
    assert score(task, answers) == pytest.approx(
        {
            "map": 0.75,
            "top1": 0.5,
            "precision at 70% recall": 2 / 3,
            "verdict precision": 0.5,
            "verdict recall": 0.5,
            "called shared audio": 0,
        }
    )


def test_a_track_listed_twice_is_refused():
    with pytest.raises(BenchmarkError, match="listed twice"):
        score(truth("copy", q=[part("A", "one")]), {"q": [match("a"), match("a")]})

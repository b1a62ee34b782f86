from tests.reports.made import match, part, result
from tools.score_sheets import score_sheets


def truth(task, *plays):
    parts = [
        {"track": f"/music/{name}.ogg", "family": name, "known": name != "x"}
        | {"query_start": start, "query_end": end}
        for name, start, end in plays
    ]
    families = {each["track"]: each["family"] for each in parts}
    return {"task": task, "families": families, "queries": [{"query": "show.wav", "parts": parts}]}


def test_totals_are_judged_for_found_cues():
    true = truth("broadcast", ("a", 0, 20), ("b", 30, 50), ("c", 60, 80), ("x", 90, 99))
    found = result(match("a", part(1, 20)), match("b", part(30, 45)), match("c", part(60, 65)))
    assert list(score_sheets(true, [found]).values()) == [(2, 3), (1, 2), (1, 1)]


def test_order_and_changeovers_can_each_be_wrong():
    true = truth("mix", ("a", 0, 90), ("b", 70, 160), ("x", 140, 230))

    def figures(*matches):
        return list(score_sheets(true, [result(*matches, seconds=230)]).values())[:3]

    assert figures(match("a", part(0, 85)), match("b", part(75, 150))) == [(1, 1), (1, 1), (2, 2)]
    assert figures(match("a", part(0, 60)), match("b", part(60, 150))) == [(1, 1), (1, 1), (1, 2)]
    assert figures(match("b", part(0, 85)), match("a", part(75, 150))) == [(0, 1), (0, 1), (0, 2)]

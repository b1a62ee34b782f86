import sys
from dataclasses import replace

import pytest

from tools.benchmark import BenchmarkError, report
from tools.benchmark.build import Recipe, build
from tools.benchmark.measure import Run
from tools.benchmark.systems import AUDFPRINT_LINE, OLAF_LINE, as_answers

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the stopwatch is for Linux")


def test_a_built_task_is_reused_but_not_for_another_recipe(tmp_path):
    (work := tmp_path / "songs" / "tune").mkdir(parents=True)
    (work / "a.ogg").touch()
    (work / "b.ogg").touch()
    recipe = Recipe("folders", 1, 40, work.parent, [], distractors=False)
    build(recipe, tmp_path / "task", asap=None, cache=tmp_path)
    (work / "c.ogg").touch()
    task = build(recipe, tmp_path / "task", asap=None, cache=tmp_path)
    assert task.queries.read_text().splitlines() == [str(work / "a.ogg"), str(work / "b.ogg")]
    with pytest.raises(BenchmarkError, match="holds another task"):
        build(replace(recipe, seed=2), tmp_path / "task", asap=None, cache=tmp_path)


@pytest.mark.parametrize(
    ("task", "packages", "message"),
    [("piano", [], "ASAP data set"), ("folders", [], "--source"), ("copy", ["x"], "no package x")],
)
def test_missing_material_is_named(tmp_path, task, packages, message):
    with pytest.raises(BenchmarkError, match=message):
        build(Recipe(task, 1, 1, None, packages, False), tmp_path, asap=None, cache=tmp_path)


@on_linux
def test_costs_include_workers_that_nobody_waits_for(tmp_path):
    worker = "x = b'x' * 60_000_000\nwhile time.process_time() < 0.5: pass"
    run = Run(tmp_path)
    run.stage("query", [sys.executable, "-c", f"import os, time\nif os.fork(): exit()\n{worker}"])
    assert run.costs["query CPU s"] >= 0.5
    assert 60 < run.costs["query peak MB"] < 100
    assert 60 < run.costs["query private MB"] < run.costs["query peak MB"]


@on_linux
def test_a_failed_stage_stops_the_benchmark(tmp_path):
    with pytest.raises(BenchmarkError, match="exited with 1:\nbroken"):
        Run(tmp_path).stage("index", [sys.executable, "-c", "exit('broken')"])


OLAF = """1 ,2 ,/none.mp3, 0.000, 0 ,0.000 ,0.000, , 0, 0.000, 0.000
2 ,2 ,/q.mp3, 0.000, 9 ,1.000 ,2.000, /b.ogg, 17, 5.000, 6.000
2 ,2 ,/q.mp3, 0.000, 60 ,41.000 ,49.500, /a, live.ogg, 42, 33.000, 41.500
"""
AUDFPRINT = """DEBUG:audfprint2:NOMATCH: /none.mp3 38.2 sec 1696 raw hashes
Matched  1.0 s starting at  1.0 s in /q.mp3 to time  5.0 s in /b.ogg with   9 of  20 common
Matched  8.5 s starting at 41.0 s in /q.mp3 to time 33.0 s in /a, live.ogg with  60 of  70 common
"""


@pytest.mark.parametrize(("pattern", "text"), [(OLAF_LINE, OLAF), (AUDFPRINT_LINE, AUDFPRINT)])
def test_peers_are_translated_best_first(pattern, text):
    ((query, matches),) = as_answers(pattern.finditer(text)).items()
    assert query == "/q.mp3"
    assert [(m["track"], m["score"]) for m in matches] == [("/a, live.ogg", 60), ("/b.ogg", 9)]
    times = {"query_start": 41, "query_end": 49.5, "track_start": 33, "track_end": 41.5}
    assert matches[0]["segments"] == [times | {"tempo": 1, "pitch": 0}]


def test_table():
    columns = {"shingle": {"hit mean": 0.9375, "index CPU s": 60.0}, "fpcalc": {"index CPU s": 50}}
    assert report.table("copy", report.with_ratios(columns)).splitlines() == [
        "| copy | shingle | fpcalc |",
        "| --- | ---: | ---: |",
        "| hit mean | 0.938 | – |",
        "| index CPU s | 60 | 50 |",
        "| index CPU / fpcalc | 1.200 | 1 |",
    ]


def test_limits_are_inclusive_and_a_misspelt_one_is_missed():
    figures = {"hits": 0.9, "alarms": 1}
    assert not list(report.misses(figures, [("hits", 0.9)], [("alarms", 1)]))
    assert list(report.misses(figures, [("hits", 0.95), ("hist", 0)], [("alarms", 0)])) == [
        "hits is 0.9, below its floor of 0.95",
        "there is no figure 'hist'",
        "alarms is 1, over its ceiling of 0",
    ]

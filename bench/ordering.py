"""Graphs of uneven steps, which `tools` orders by their earlier times and make takes as they are written."""

import json
import random
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from harness import Bench, Result, ratio

GRAPHS = 20


@dataclass(frozen=True)
class Step:
    seconds: float
    needs: list[int]


def race(bench: Bench, name: str, graph: list[Step], at_once: int) -> list[float]:
    """Milliseconds for `tools` and for make. hyperfine's warm-up is the earlier run."""
    steps, rules = [], []
    for index, step in enumerate(graph):
        needs = [f"s{need}" for need in step.needs]
        steps.append({"id": f"s{index}", "needs": needs, "command": ["sleep", str(step.seconds)]})
        rules.append(f"s{index}: {' '.join(needs)}\n\t@sleep {step.seconds}\n")
    names = " ".join(f"s{index}" for index in range(len(graph)))
    root = bench.folder(name, {
        "tools.d/all.yaml": json.dumps({"steps": steps, "result": ""}),
        "Makefile": f".PHONY: all {names}\nall: {names}\n{''.join(rules)}",
    })
    ours = bench.tools(root, "run", "all", "--jobs", str(at_once))
    return bench.time(ours, bench.program("make", "-s", "-C", root, f"-j{at_once}"), runs=1, rounds=1)


def random_graph(seed: int) -> list[Step]:
    """30 steps, mostly short, of which each needs up to two of those before it."""
    dice = random.Random(seed)
    graph = []
    for index in range(30):
        seconds = round(min(0.05 + dice.lognormvariate(-2, 1), 1.5), 2)
        graph.append(Step(seconds, dice.sample(range(index), min(index, dice.randint(0, 2)))))
    return graph


def lower_bound(graph: list[Step], at_once: int) -> float:
    """Milliseconds: the longest path, or the work shared evenly, whichever is more."""
    ends: list[float] = []
    for step in graph:
        ends.append(step.seconds + max((ends[need] for need in step.needs), default=0))
    return 1000 * max(*ends, sum(step.seconds for step in graph) / at_once)


def order(bench: Bench) -> Iterator[Result]:
    ours, make = race(bench, "long-last", [Step(0.25, [])] * 56 + [Step(2, [])], 8)
    yield ratio("56 steps of 0.25 s and then one of 2 s, eight at once", ours, make, "make -j8", 0.6)

    ours_to_bound, make_to_bound, ours_to_make = [], [], []
    for seed in range(GRAPHS):
        graph = random_graph(seed)
        ours, make = race(bench, f"graph{seed}", graph, 4)
        ours_to_bound.append(ours / lower_bound(graph, 4))
        make_to_bound.append(make / lower_bound(graph, 4))
        ours_to_make.append(ours / make)
    yield Result(
        "Twenty random graphs, four steps at once, against their lower bound",
        f"the mean; make {statistics.mean(make_to_bound):.2f} ×",
        statistics.mean(ours_to_bound),
        1.15,
        " ×",
    )
    yield Result("The worst of them against make", f"the best {min(ours_to_make):.2f} ×", max(ours_to_make), 1.05, " ×")

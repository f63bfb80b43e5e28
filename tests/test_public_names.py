"""The exported functions keep to one pattern: how they run, and what they return."""

import dataclasses
import importlib
import inspect
import typing

import numpy as np
import pandas as pd
import pytest
from numpy.typing import NDArray

import cosim
from link.brief import brief, brief_html

pytest.importorskip("torch")

PACKAGES = ("cosim", "link", "netlists", "netlists.converter", "learning")
EXPORTED = {
    f"{package}.{name}": getattr(module, name)
    for package in PACKAGES
    for module in [importlib.import_module(package)]
    for name in module.__all__
}
FUNCTIONS = {name: one for name, one in EXPORTED.items() if inspect.isfunction(one)}
CLASSES = {name: one for name, one in EXPORTED.items() if inspect.isclass(one)}


def own_classes(annotation):
    if inspect.isclass(annotation) and annotation.__module__.partition(".")[0] in PACKAGES:
        yield annotation
    for part in annotation if isinstance(annotation, list) else typing.get_args(annotation):
        yield from own_classes(part)


def returned(function):
    """The return annotation, which `from __future__ import annotations` leaves as text."""
    annotation = function.__annotations__.get("return")
    if not isinstance(annotation, str):
        return annotation
    exported = {name.rpartition(".")[2]: kind for name, kind in CLASSES.items()}
    known = {"pd": pd, "np": np, "NDArray": NDArray} | exported
    return eval(annotation, known | inspect.unwrap(function).__globals__)


def test_every_type_that_a_function_returns_is_exported():
    assert not {
        f"{name} returns {kind.__name__}"
        for name, function in FUNCTIONS.items()
        for kind in own_classes(returned(function))
        if kind not in CLASSES.values()
    }


def test_a_function_that_runs_work_takes_all_three_keywords_or_a_runner():
    for name, function in FUNCTIONS.items():
        parameters = inspect.signature(function).parameters
        if {"jobs", "runner"} & set(parameters) and name != "cosim.build_harvester":
            assert {"jobs", "cache", "progress"} <= set(parameters), name
            assert "runner" in inspect.signature(function, follow_wrapped=False).parameters, name


def test_a_runner_stands_for_the_three_keywords():
    stages = []
    runner = cosim.Runner(1, False, lambda stage, *_: stages.append(stage))
    cosim.ber(overrides={"sweep.ebn0_db": 0, "stop.bits": 100}, runner=runner)
    assert stages
    with pytest.raises(TypeError, match="jobs"):
        cosim.ber(runner=runner, jobs=2)


def test_a_result_that_holds_tables_has_a_short_repr():
    assert not [
        name
        for name, kind in CLASSES.items()
        if dataclasses.is_dataclass(kind) and kind.__repr__ is not brief
        if any("DataFrame" in str(field.type) and field.repr for field in dataclasses.fields(kind))
    ]
    scenario = cosim.Scenario().with_overrides({"harvester.efficiency": 0.5})
    assert len(repr(cosim.analyse_sweep(scenario, blocks=0, jobs=1))) < 600


def test_a_result_with_a_short_repr_has_a_table_for_notebooks():
    kinds = {name: kind for name, kind in CLASSES.items() if kind.__repr__ is brief}
    assert len(kinds) > 20
    assert not [
        name for name, kind in kinds.items() if getattr(kind, "_repr_html_", None) is not brief_html
    ]

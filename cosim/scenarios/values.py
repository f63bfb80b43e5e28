"""The kinds of value that a scenario's keys take."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field


def any_case(word: Any) -> Any:
    return word.strip().lower() if isinstance(word, str) else word


Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(gt=0, lt=1)]
ShareOrNone = Annotated[float, Field(ge=0, lt=1)]
Efficiency = Annotated[float, Field(gt=0, le=1)]
LevelDbm = Annotated[float, Field(ge=-100, le=150)]
Rate = Annotated[float, Field(ge=1e-12, le=100)]
ThresholdDb = Annotated[float, Field(ge=-100, le=100)]
LossDb = Annotated[float, Field(ge=0, le=300)]
GainDbi = Annotated[float, Field(ge=-60, le=80)]
Length = Annotated[float, Field(ge=0, le=1e5)]
NotNegative = Annotated[float, Field(ge=0)]
PathText = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, Path) else v)]
Estimator = Literal[
    "perfect", "ls", "mmse", "dfe", "kalman", "wiener-bank", "informed-wiener", "tracker"
]
ESTIMATORS: tuple[str, ...] = get_args(Estimator)

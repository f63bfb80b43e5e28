"""How much the study computes."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Plan:
    symbols: int
    snr_db: str
    backoff_db: str
    document_width: int
    document_layers: int
    document_steps: int
    sweep_width: int
    sweep_steps: int
    """Of networks with one hidden layer a side, which converge far sooner."""
    dense_weights: tuple[float, ...]
    rounds: tuple[int, ...]
    """Of clipping and filtering, in the tuned rivals."""
    tuning_symbols: int
    halvings: int
    clip_db: tuple[float, ...]
    compact_steps: int
    papr_weights: tuple[float, ...]
    low_power_weights: tuple[float, ...]
    high_power_weights: tuple[float, ...]
    harvest_symbols: int


FULL = Plan(
    symbols=10_000,
    snr_db="0:30:5",
    backoff_db="-6:9:3",
    document_width=2048,
    document_layers=3,
    document_steps=2000,
    sweep_width=1024,
    sweep_steps=3000,
    dense_weights=(0.0, 0.02, 0.05, 0.2),
    rounds=(12, 100),
    tuning_symbols=4000,
    halvings=8,
    clip_db=(0.5, 1.0, 1.25, 1.5, 2.0),
    compact_steps=500,
    papr_weights=(0.002, 0.0055, 0.02),
    low_power_weights=(0.003, 0.01, 0.1),
    high_power_weights=(0.3,),
    harvest_symbols=256,
)
QUICK = Plan(
    symbols=4000,
    snr_db="5:25:10",
    backoff_db="-4:8:6",
    document_width=512,
    document_layers=1,
    document_steps=300,
    sweep_width=512,
    sweep_steps=300,
    dense_weights=(0.0, 0.1),
    rounds=(12,),
    tuning_symbols=1000,
    halvings=5,
    clip_db=(0.5, 1.25, 2.0),
    compact_steps=60,
    papr_weights=(0.0055,),
    low_power_weights=(0.1,),
    high_power_weights=(0.3,),
    harvest_symbols=16,
)

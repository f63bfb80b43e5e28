import io
from dataclasses import replace

import pandas as pd
import pytest

from cosim.runner import Runner
from studies.frame.run import Run
from studies.papers import papr
from studies.papers.papr import peak_power


def test_the_study_runs_and_its_verdicts_follow_its_tables(monkeypatch, blank_figures):
    pytest.importorskip("torch")
    sizes = {"document_width": 16, "sweep_width": 16, "document_steps": 2, "sweep_steps": 2}
    grids = {"snr_db": "25", "backoff_db": "4", "clip_db": (1.0,), "halvings": 1}
    tiny = replace(papr.QUICK, symbols=1000, compact_steps=2, harvest_symbols=1, **sizes, **grids)
    monkeypatch.setattr(papr, "QUICK", tiny)
    monkeypatch.setattr(peak_power, "show", lambda *_: [])
    papr.run(run := Run(Runner(1)), quick=True, seed=0)
    claims, schemes, harvest = (
        pd.read_csv(io.BytesIO(run.files[f"{name}.csv"]))
        for name in ("claims", "schemes", "harvest")
    )

    shipped = claims[claims.claim.str.startswith("Shipped")]
    assert list(shipped.verdict) == ["inconclusive"] * 2  # 1,000 symbols do not bound 1 in 1,000.
    assert shipped.measured.iloc[1] == pytest.approx(schemes.papr_db[0] - schemes.papr_db.iloc[-1])
    # Two steps teach the dense network nothing.
    assert list(claims.verdict[claims.claim.str.contains("one hidden")]) == ["not comparable"] * 2
    document = claims[claims.claim.str.contains("2 steps")]
    assert list(document.verdict) == ["inconclusive", "not comparable"]
    assert harvest.differentiable_w.to_numpy() == pytest.approx(harvest.output_w, rel=0.02)
    gain_db = harvest[harvest.speed == "slow"].set_index(["input_dbm", "scheme"]).gain_db
    assert gain_db[-25, "Plain OFDM"] > gain_db[-25, "Shipped autoencoder"]
    assert gain_db[0, "Plain OFDM"] < gain_db[0, "Shipped autoencoder"]

"""Learned equalisers against the classical ones and the optimum.

After Hassan, Tariq, Naqvi, Rehman and Kaabar, Journal of Sensors, 2022, doi:10.1155/2022/2053086.

The study tests that paper's ranking. It writes error rates on nine channels, learning curves, error
rate against training length, constellations, decision regions and costs. The paper's taps and
network sizes were not available, so `complex-multipath` stands in for its channel, with and without
the distortion v + 0.2v² − 0.1v³. A miss on that stand-in is not comparable. Every network but
`neural-viterbi` starts from the MMSE filter, so on the linear channel none falls far behind it.

`learning_gain.csv` sets each learned equaliser beside the same receiver with a linear model:
`mmse`, `dfe` for those with feedback, and `mlse` for `neural-viterbi`. `input_power.csv` has the RF
input that the relay needs with each.
"""

import pandas as pd

from cosim.building.harvester import build_harvester
from cosim.systems.relay.scenario import RelayScenario
from studies.frame.claims import add_ledger
from studies.frame.report import Report, Table
from studies.frame.run import Run
from studies.papers.equalisers import figures, measure
from studies.papers.equalisers.cases import OPTIMUM, cases
from studies.papers.equalisers.claims import claims, learning_gain

WRITES = (
    "ber.csv ranking.csv training_length.csv learning_curves.csv ber_paper ber_nonlinear "
    "ber_channels training constellations decision_regions costs input_power learning_gain.csv"
)
_CLOSE_LOOK_DB = 12
_BY_TRAINING = ("lms", "mlse", "mlp", "rbf", "svm", "polynomial", "lstm", "neural-viterbi", OPTIMUM)


def _finding(ranking: pd.DataFrame, channel: str, title: str) -> str:
    needs = ranking[ranking.channel == channel].set_index("equaliser").ebn0_db
    parts = [
        f"{label} " + ("does not reach it" if pd.isna(needs[label]) else f"{needs[label]:.1f} dB")
        for label in (OPTIMUM, "neural-viterbi", "mlse", "dfe", "mlp", "lms")
    ]
    return f"{title}. Eb/N0 for a BER of {measure.TARGET_BER:g}: {', '.join(parts)}."


def run(run: Run, quick: bool, seed: int) -> None:
    every = cases(quick)
    paper, nonlinear, *others = every.values()
    # A quick run spares the circuit's simulation.
    scenario = RelayScenario().with_overrides(
        {"harvester.model": "linear", "harvester.efficiency": 0.5} if quick else {}
    )
    harvester = build_harvester(scenario, run.runner)
    rates = measure.error_rates(every.values(), run.runner, seed)
    ranking = measure.ranking(rates)
    lengths = measure.training_lengths(nonlinear, _CLOSE_LOOK_DB, _BY_TRAINING, run.runner, seed)
    costs, trained = measure.costs(nonlinear, _CLOSE_LOOK_DB, run.runner, seed)
    curves = measure.learning_curves(trained)
    both = [paper.name, nonlinear.name]
    powers = measure.input_powers(rates[rates.channel.isin(both)], scenario.relay_link(), harvester)
    tables = {
        "ber": rates,
        "ranking": ranking,
        "training_length": lengths,
        "learning_curves": curves,
        "costs": costs,
        "input_power": powers,
    }
    for name, table in tables.items():
        run.csv(f"{name}.csv", table)
    run.settings |= {"scenario": scenario.keys_in_force()}
    run.warnings += harvester.warnings

    findings = [_finding(ranking, case.name, case.title) for case in (paper, nonlinear)]
    run.summary += findings
    run.report = report = Report(
        "Learned equalisers against the optimum",
        "After Hassan et al., Journal of Sensors, 2022, doi:10.1155/2022/2053086",
    )
    report.section(
        "Findings",
        findings,
        add_ledger(run, claims(ranking, costs, quick)),
        "The paper's taps and network sizes were not available, so its channel is a stand-in: "
        "QPSK with root-raised-cosine pulses over three complex taps. Here every network corrects "
        "an MMSE filter and sees the same inputs, which narrows the gaps between them.",
    )
    bars = "Bars are 95 % intervals. A curve ends before its first count of no errors."
    report.section(
        "Error rates",
        f"Each point is one equaliser, trained on {paper.training_symbols:,} symbols at that Eb/N0 "
        f"and tested on others. “{OPTIMUM}” is Viterbi's search on the true channel. With fading "
        "taps, every frame has 500 training symbols and then 2,000 of data.",
        *(
            run.figure(
                f"ber_{case.name}",
                figures.families(rates, case),
                f"{case.title}. {bars}",
                ["ber.csv"],
            )
            for case in (paper, nonlinear)
        ),
        run.figure(
            "ber_channels", figures.channels(rates, others), f"Other channels. {bars}", ["ber.csv"]
        ),
        Table(
            ranking, f"Eb/N0 for a BER of {measure.TARGET_BER:g}, as in ranking.csv", folded=True
        ),
    )
    run.csv("learning_gain.csv", (gain := learning_gain(ranking)).frame)
    report.section("What learning adds", gain)
    where = f"on the nonlinear channel at {_CLOSE_LOOK_DB} dB"
    clouds, estimates = figures.constellations(nonlinear, _CLOSE_LOOK_DB, trained, seed)
    regions, decisions = figures.decision_regions(quick, seed)
    run.csv("constellations.csv", estimates)
    run.csv("decision_regions.csv", decisions)
    report.section(
        "Training",
        run.figure(
            "training",
            figures.training(lengths, curves),
            f"Training {where}. The loss starts at the MMSE filter's. mlp and lstm take gradient "
            "steps; the others relax their penalty. Each keeps its lowest point.",
            ["training_length.csv", "learning_curves.csv"],
        ),
        run.figure(
            "constellations",
            clouds,
            f"Estimates {where}, coloured by the symbol sent.",
        ),
        run.figure(
            "decision_regions",
            regions,
            "Decision regions without echoes, when a noisy sample x turns by |x|² radians.",
        ),
    )
    report.section(
        "Cost",
        run.figure(
            "costs", figures.costs(costs), f"Real operations and time on one core, {where}."
        ),
        Table(costs, "As in costs.csv. Only the times change from run to run", folded=True),
    )
    report.section(
        "What the harvester must receive",
        f"The relay of the default scenario, with its {harvester.name}, sends QPSK to the far user "
        "with all that it harvests in a block. Both hops fade. The second keeps the shape of its "
        "echoes and distortion, so each curve above applies block by block. A block without "
        "power has an error rate of a half. No mark means that no input reaches the target.",
        run.figure(
            "input_power",
            figures.input_power(powers, [paper, nonlinear]),
            "Mean RF power at each relay antenna for a mean error rate on the second hop.",
        ),
        Table(powers, "As in input_power.csv", folded=True),
    )

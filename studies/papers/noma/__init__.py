"""The outage figures of the paper on a UAV relay with MIMO-NOMA and energy harvesting."""

from studies.frame.claims import add_ledger
from studies.frame.report import Report
from studies.frame.run import Run
from studies.papers.noma import access, battery, harvesting, height, protocols, source_power

WRITES = (
    "slots.csv monte_carlo.csv source_power.csv access height efficiency fraction storage "
    "battery protocols"
)


def run(run: Run, quick: bool, seed: int) -> None:
    """Make the figures, and judge the paper's claims about outage."""
    run.report = report = Report(
        "Outage of a UAV relay with NOMA and energy harvesting",
        "The paper's Figs. 17, 19 and 20, the source power that it needs, and its battery life",
    )
    circuits = harvesting.simulate_circuits(run, quick)
    claims = [
        *access.study(run, report, quick),
        *height.study(run, report, quick),
        *harvesting.efficiency_study(run, report, circuits, quick, seed),
        *harvesting.fraction_study(run, report, circuits, quick),
        *source_power.study(run, report, circuits),
        *battery.study(run, report, circuits, quick, seed),
        *protocols.study(run, report, quick),
    ]
    report.section(
        "Claims",
        "The paper's text states its outage results in words, and leaves out the rates, power "
        "split and path losses behind them. Each claim is turned into a number by the rule in its "
        "note, under the assumptions given with its figure.",
        add_ledger(run, claims),
    )
    report.sections.insert(0, report.sections.pop())

"""The systems that a scenario's `system` key names. Each module here is one, under its own name.

To add a system, add a module whose `SCENARIO` is a subclass of `cosim.Scenario`:
docs/contributing.md has a whole example. A section that is named after the system implies it.

Sweeps, powers needed, simple models, comparisons, corners, the optimiser and the report then work.
A subclass of `SampledOutage` or `OutageModel` adds columns, findings and charts of its own. Derive
from `ReceiverScenario` for the keys of noise. Give every section a default instance, so that
misspelt keys get a suggestion, and say in `idle_keys` which keys a setting leaves without effect.
"""

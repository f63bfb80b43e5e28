"""The systems that a scenario's `system` key names. Each module here is one, under its own name.

To add a system, add a module whose `SCENARIO` is a subclass of `cosim.Scenario`:

    class EchoSection(FadingSection):              # rician_k or nakagami_m, and its own keys
        needed_w: Positive = 1e-6

    def echo(input_w, harvest, *, hop, needed_w):
        return {"tag": harvest(input_w * abs(hop) ** 2) / needed_w}

    class EchoScenario(Scenario):
        system: Literal["echo"] = "echo"
        echo: EchoSection = EchoSection()          # a section named after the system implies it

        def describe(self) -> str:
            return "A tag that echoes"

        def build_model(self, sampling: Sampling) -> OutageModel:
            gains = Gains(self.echo.law())
            return SampledOutage(System(echo, hop=gains, needed_w=self.echo.needed_w), sampling)

    SCENARIO = EchoScenario

Sweeps, powers needed, simple models, comparisons, corners, the optimiser and the report then work.
A subclass of `SampledOutage` or `OutageModel` adds columns, findings and charts of its own. Derive
from `ReceiverScenario` for the keys of noise. Give every section a default instance, so that
misspelt keys get a suggestion, and say in `idle_keys` which keys a setting leaves without effect.
"""

"""Late inputs on random graphs: the controller alone."""

from dataclasses import replace
from random import Random

import pytest
from controller_support import Contract, random_applications, workload

from paceline.controller import forecast
from paceline.controller.messages import InputsArrived
from paceline.controller.simulation import Simulation, assumed


@pytest.mark.parametrize("policy", ["best", "safe"])
def test_the_deadline_is_met_or_a_warning_comes_before_it_and_the_input(policy):
    outcomes = set()
    for seed in range(40):
        random = Random(seed)
        graph = random_applications(random, random.randint(2, 6))
        late = random.choice(graph).id
        load = workload(graph, 0, policy, random.randint(1, 3), awaited={late: "in"})
        deadline = forecast.shortest_promise(load) * random.choice([1.2, 2]) + 1
        load, arrival = replace(load, deadline=deadline), random.uniform(0, 1.2 * deadline)
        simulation, contract = Simulation(load, assumed(load, worst=True)), Contract(load)
        simulation._coming[late] = InputsArrived(arrival, late)
        for event, instructions in simulation.steps():
            contract.check(event, instructions)
        trace = simulation.trace
        assert all(span.start >= arrival for span in trace.spans if span.application == late), seed
        met = trace.elapsed <= deadline + 1e-6
        warned_at = [at for at, warning in trace.warnings if warning.kind == "likely-miss"]
        assert met or warned_at[0] <= min(arrival, deadline), seed
        outcomes.add((met, trace.settled[late].status))
    assert outcomes == {(True, "succeeded"), (False, "succeeded"), (True, "skipped")}

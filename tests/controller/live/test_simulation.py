import numpy as np
import pytest

from agent.loads import Loads
from agent.selection.device import DeviceSelector
from agent.selection.settings import SelectionSettings
from agent.simulated_cache import SimulatedCache
from controller.hetnet.scenario import load_scenario
from controller.live.neighbourhood import MAX_NEIGHBOURS
from controller.live.simulation import LiveSimulation
from models.demand.model import DemandModel
from radio_backends.simulated.messages import Frame, Reply


def play(seed, steps, model=None):
    """Eight agents in a world of twelve, with every message passed as JSON."""
    simulation = LiveSimulation(load_scenario("hetnet", devices=12), seed, "learner")
    model, loads, agents = model or DemandModel(None), Loads(), {}
    for number in range(8):
        simulation.join(name := f"agent-{number}")
        selector = DeviceSelector(SelectionSettings(), np.random.default_rng(number))
        agents[name] = selector, SimulatedCache(name, 6_000_000, model, 0)
    for now_s in range(steps):
        for name, (selector, cache) in agents.items():
            frame = Frame.model_validate_json(simulation.frame(name).model_dump_json(exclude_defaults=True))
            assert len(frame.surroundings.neighbours) <= MAX_NEIGHBOURS
            assert all(
                link.throughput_mbps is None
                for link in frame.sample.links
                if link.name != frame.sample.active
            )
            choice = selector.decide(frame.sample, loads.current(frame.sample.stations, now_s), now_s)
            reply = Reply(step=frame.step, link=choice.link, letters=cache.step(frame.surroundings, now_s))
            simulation.hear(name, Reply.model_validate_json(reply.model_dump_json()))
            assert cache.placement.used_bytes <= cache.capacity_bytes
        simulation.step()
        for load in simulation.world.load_messages():
            loads.add(load, now_s + 1)
    served = [cache.served_bytes for _, cache in agents.values()]
    return simulation.metrics(), {source: sum(each[source] for each in served) for source in served[0]}


def test_a_seed_fixes_every_result():
    assert play(1, 20) == play(1, 20) != play(2, 20)


def test_neighbours_serve_one_another_and_the_model_decides_what_stays():
    class Contrary(DemandModel):
        def predict(self, features):
            return 1 / (1e-3 + super().predict(features))

    served, contrary = play(3, 120)[1], play(3, 120, Contrary(None))[1]
    assert served["peer_bytes"] > 0.05 * sum(served.values())
    assert served["origin_bytes"] < 0.95 * contrary["origin_bytes"]


@pytest.mark.parametrize("reply", [None, Reply(step=99, link="lte1")])
def test_the_controller_never_decides_for_a_silent_agent(reply):
    simulation = LiveSimulation(load_scenario("hetnet", devices=2), 1, "learner")
    simulation.join("agent")
    simulation.hear("agent", Reply(step=0, link="lte2"))
    for _ in range(30):
        simulation.step()
        if reply:
            simulation.hear("agent", reply)
        assert simulation.frame("agent").sample.active == "lte2"

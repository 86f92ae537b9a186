"""Publishes the meter's loads for as long as it runs."""

import asyncio
import logging
import time

from agent.errors import UserError
from agent.mqtt import topics
from agent.mqtt.broker import Broker
from controller.beacon.meter import Meter, loads_between
from radio_backends.wrapper import stop

log = logging.getLogger(__name__)

VALID_INTERVALS = 5


async def publish_load(meter: Meter, broker: Broker, interval_s: float, backhaul_mbps: float | None) -> None:
    before = meter.read(time.monotonic())
    if not before.served:
        raise UserError(
            "this machine is no access point and no gateway; name the LAN's side with --interface"
        )
    for name, served in before.served.items():
        log.info("publishing the load of %s on %s at %s", name, topics.load(served.station), broker.address)
    if not backhaul_mbps:
        log.info("backhaul use is left out: --backhaul-mbps gives the rate to compare with")
    connection = asyncio.create_task(broker.run())
    try:
        while True:
            await asyncio.sleep(interval_s)
            after = meter.read(time.monotonic())
            for load in loads_between(before, after, backhaul_mbps, VALID_INTERVALS * interval_s):
                broker.publish(topics.load(load.station), load.model_dump_json(exclude_none=True))
            before = after
    finally:
        await stop(connection)

"""The process around a device: signals, the control socket, and reloading the config."""

import asyncio
import logging
import signal
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack, aclosing
from pathlib import Path

from agent import thrift
from agent.config import Config
from agent.console import USER_ERRORS
from agent.control_server import control_socket, sole_daemon
from agent.device import STARTING_S, Device, new_selector
from agent.lasting import Lasting
from agent.running import first_to_end
from agent.state import learned_file, restore_learned
from agent.storage import is_disk_fault

log = logging.getLogger(__name__)

# A later fault is not the new config's, and must not revive what the user has turned off.
TRIAL_S = 2 * STARTING_S


class Daemon:
    def __init__(self, read_config: Callable[[], Config]) -> None:
        self._read_config = read_config
        self._reload = asyncio.Event()
        self._pinned: str | None = None
        self._lasting = Lasting()
        self._lock = ExitStack()
        self._locked_dir: Path | None = None

    async def run(self) -> None:
        """Until cancelled. A new config that cannot be read, or cannot start, leaves the old one in force."""
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._reload.set)
        with self._lock:
            async with aclosing(self._lasting):
                await self._serve_each_config()

    async def _serve_each_config(self) -> None:
        config, fallback = self._read_config(), None
        while True:
            started_s = time.monotonic()
            try:
                config, fallback = await self._serve(config), config
            except USER_ERRORS as error:
                if fallback is None or time.monotonic() - started_s > TRIAL_S:
                    raise
                log.error("back to the old config: %s", error)
                config, fallback = fallback, None

    async def _serve(self, config: Config) -> Config:
        """Run until there is another config, and return that."""
        selector = new_selector(config)
        selector.pin(self._pinned)
        if config.state_dir != self._locked_dir:
            self._lock.close()
            self._locked_dir = None
            self._lock.enter_context(sole_daemon(config.state_dir))
            self._locked_dir = config.state_dir
        async with AsyncExitStack() as stack:
            path = learned_file(config.state_dir, config.backend, config.selection.policy)
            restore_learned(path, selector)
            device = Device(config, selector, path, self._lasting)
            thrift.once_started()
            try:
                await stack.enter_async_context(
                    control_socket(config.state_dir, config.control_group, device.answer)
                )
            except OSError as error:
                if not is_disk_fault(error):
                    raise
                log.warning("%s: %s; going on, but 'status' will not work", config.state_dir, error.strerror)
            mode = "steering" if device.parts.backend.steers else "only watching (--steer lets it act)"
            log.info(
                "%s: %s links, policy %s, %s", config.name, config.backend, config.selection.policy, mode
            )
            try:
                return await first_to_end(
                    self._next_config(config), device.run(), thrift.keep_returning_memory()
                )
            finally:
                self._pinned = selector.pinned

    async def _next_config(self, current: Config) -> Config:
        while True:
            await self._reload.wait()
            self._reload.clear()
            try:
                config = self._read_config()
                new_selector(config)
            except USER_ERRORS as error:
                log.error("keeping the old config: %s", error)
                continue
            # The files that it names may have changed even if the config has not.
            log.info("reloading the config" if config != current else "reloading; the config is unchanged")
            return config

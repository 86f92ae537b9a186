"""The parts of the cache, put together for as long as its store is open."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent.cache.delivery import Ledger
from agent.cache.fetcher import Fetcher
from agent.cache.keeper import REQUESTS_RESTORED, Keeper
from agent.cache.origin import Origins
from agent.cache.pages import Pages
from agent.cache.replies import Replies
from agent.cache.settings import CacheSettings
from agent.cache.store import Store, store_folder
from agent.cache.upstreams import KnownUpstreams
from agent.errors import UserError
from agent.group.background import Background
from agent.group.service import Group
from models.demand.model import Predictor

_PAGES_SHARE, _MAX_PAGES_BYTES = 0.02, 64_000_000
MAX_LISTED = 10_000


@dataclass(frozen=True)
class Session:
    settings: CacheSettings
    keeper: Keeper
    replies: Replies
    upstreams: KnownUpstreams
    background: Background
    group: Group | None

    def figures(self) -> dict[str, Any]:
        ledger, placement = self.replies.ledger, self.keeper.placement
        return {
            **{f"{source}_bytes": ledger.bytes[source] for source in ("local", "peer", "origin")},
            "served_bytes": ledger.served_bytes,
            "unshared_bytes": ledger.unshared_bytes,
            "items": len(placement.held),
            "stored_bytes": placement.used_bytes,
            "max_bytes": self.settings.max_bytes,
            "neighbours": len(self.group.members.present()) if self.group else 0,
            "problem": self.keeper.store.problem,
        }

    async def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        match request:
            case {"action": "show"}:
                return self._overview()
            case {"action": "list", "count": int(count)}:
                await self.keeper.save_requests()
                items = await self.keeper.store.work(
                    lambda index: index.recent(max(0, min(count, MAX_LISTED)))
                )
                listed = [
                    {
                        "sha256": item.digest,
                        "name": item.label,
                        "size_bytes": item.size_bytes,
                        "used_s": item.used_s,
                    }
                    for item in items or ()
                ]
                return {"held": listed, "items": len(self.keeper.placement.held)}
            case {"action": "clear"}:
                return await self._clear()
            case {"action": "learn", "upstreams": dict(changes)}:
                await asyncio.to_thread(self.upstreams.learn, changes)
                return self._overview()
        raise UserError("the cache does not know that request; is the agent as new as this command?")

    def _overview(self) -> dict[str, Any]:
        members = [
            {
                "name": member.name,
                "address": f"{member.address.host}:{member.address.port}",
                "present": not member.silent,
            }
            for member in (self.group.members if self.group else ())
        ]
        host, port = self.settings.local_address
        return {
            **self.figures(),
            "listen": f"[{host}]:{port}" if ":" in host else f"{host}:{port}",
            "in_group": bool(self.settings.group_file),
            "sharing_on": sorted(self.group.channel.hosts) if self.group else [],
            "members": sorted(members, key=lambda member: str(member["name"])),
            "upstreams": self.upstreams.all.model_dump(mode="json"),
            "unshared": [{"name": name, "reason": reason} for name, reason in self.replies.ledger.unshared],
        }

    async def _clear(self) -> dict[str, Any]:
        placement = self.keeper.placement
        freed = {"items": len(placement.held), "freed_bytes": placement.used_bytes}
        await self.keeper.save_requests()
        await self.keeper.discard(list(placement.held))
        await self.keeper.store.work(lambda index: index.forget_pages_and_history())
        self.replies.pages.forget()
        return freed


@asynccontextmanager
async def open_session(
    state_dir: Path, settings: CacheSettings, model: Predictor, ledger: Ledger, group: Group | None
) -> AsyncIterator[Session]:
    """The caller holds the lock on the store."""
    pages_bytes = int(min(_MAX_PAGES_BYTES, _PAGES_SHARE * settings.max_bytes))
    store, origins = Store(store_folder(state_dir)), Origins()
    name, capacity_bytes = group.id if group else "", settings.max_bytes - pages_bytes
    keeper = Keeper(store, model, name, capacity_bytes, settings.max_age_days * 86400)
    async with AsyncExitStack() as stack:
        charges = await stack.enter_async_context(store.opened())
        history = await store.work(lambda index: index.history(REQUESTS_RESTORED)) or []
        await keeper.discard(
            await asyncio.to_thread(keeper.placement.restore, charges, [r.key for r in history])
        )
        history.clear()
        stack.push_async_callback(keeper.save_requests)
        await stack.enter_async_context(origins.opened())
        background = await stack.enter_async_context(aclosing(Background()))
        replies = Replies(
            Fetcher(keeper, origins, group, background), Pages(origins, store, pages_bytes), ledger
        )
        upstreams = KnownUpstreams(state_dir / "upstreams.json", settings.upstreams)
        yield Session(settings, keeper, replies, upstreams, background, group)

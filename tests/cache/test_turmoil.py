"""Small caches, many programs at once, and random harm: every complete answer must be right."""

import random
from contextlib import suppress

import pytest

from tests.cache.support import noise, sha
from tests.support import eventually


@pytest.mark.parametrize("seed", [2])
def test_every_answer_is_right_and_nothing_is_left_over(device, origin, later, seed):
    devices = [device(max_bytes=size) for size in (2_000_000, 5_000_000, 9_000_000)]
    bodies = [noise(size, size) for size in (10, 70_000, 262_144, 600_000, 1_500_000, 2_500_000, 4_000_000)]
    files = [
        origin.add(f"/by-hash/SHA256/{sha(body)}" if with_digest else f"/{n}", body, chunked=n % 3 == 2)
        for n, body in enumerate(bodies)
        for with_digest in (True, False)
    ]

    def program(rng):
        for _ in range(10):
            one, file, luck = rng.choice(devices), rng.choice(files), rng.random()
            if luck < 0.1:
                file.break_at = rng.randrange(len(file.body))
            elif luck < 0.2:
                with suppress(FileNotFoundError), one.stored(file.digest).open("r+b") as stored:
                    stored.seek(rng.randrange(len(file.body)))
                    stored.write(b"harm")
            elif luck < 0.3:
                one.stored(file.digest).unlink(missing_ok=True)
            elif luck < 0.45:
                with one.connect() as connection:
                    connection.request("GET", file.url)
                    assert file.body.startswith(connection.getresponse().read(rng.randrange(500_000)))
            start = rng.randrange(len(file.body)) if luck > 0.8 else 0
            response = one.http(file.url, Range=f"bytes={start}-")
            assert response.status in (200, 206), response.reason
            assert sha(response.content) == sha(file.body[start if response.status == 206 else 0 :])

    for running in [later(program, random.Random(f"{seed} {n}")) for n in range(6)]:
        running.result()
    for one in devices:
        fetcher = one.cache._session.replies.fetcher
        eventually(lambda fetcher=fetcher: not fetcher.downloads and not fetcher.names)
        assert one.disk_bytes() <= one.ask("show")["stored_bytes"] + 8 <= one.settings.max_bytes

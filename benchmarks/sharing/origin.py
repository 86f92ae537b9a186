"""Serves a folder as a package mirror does: `python -m benchmarks.sharing.origin FOLDER HOST PORT`."""

import json
import sys
from pathlib import Path

from aiohttp import web

if __name__ == "__main__":
    folder, host, port = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])

    async def page(request):
        index = folder / "simple" / request.match_info.get("project", "") / "index.html"
        return web.FileResponse(index, headers={"Cache-Control": "max-age=600, public"})

    async def with_headers(request):
        """As registries and Hugging Face answer: FILE.headers holds what they say of FILE."""
        path = folder / request.path.lstrip("/")
        return web.FileResponse(path, headers=json.loads(Path(f"{path}.headers").read_text()))

    app = web.Application()
    app.add_routes([web.get("/v2/{path:.+}", with_headers), web.get("/hub/{path:.+}", with_headers)])
    app.add_routes([web.get("/simple/", page), web.get("/simple/{project}/", page), web.static("/", folder)])
    web.run_app(app, host=host, port=port, print=None, access_log=None)

"""The real pip, uv, apt, Hugging Face client and skopeo, each set up by `cache setup --apply`.

Each test has a network namespace to itself, so no client can reach anything but the test's origin.
"""

import ctypes
import gzip
import hashlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from agent.cache.setup import steps
from agent.errors import UserError
from benchmarks.sharing.wheels import wheel
from controller.lab.hosts import CLONE_NEWNET
from tests.cache.support import File, noise, sha
from tests.support import needs, program, run

pytestmark = needs("ip", root=True)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    for name in ("HOME", "XDG_CONFIG_DIRS"):
        monkeypatch.setenv(name, str(home))
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as usual:
        assert libc.unshare(CLONE_NEWNET) == 0
        run(program("ip"), "link", "set", "lo", "up", check=True)
        yield home
        assert libc.setns(usual.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
def set_up(monkeypatch):
    def set_up(device, tool, upstream=None, registry=None):
        monkeypatch.setattr(steps, "ask_cache", lambda _, action, **more: device.ask(action, **more))
        return steps.set_up(None, tool, upstream, registry, apply=True)

    return set_up


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def publish(origin, project, form, version="1.0", requires=()):
    name, content, metadata = wheel(project, 400_000, version, requires)
    file = origin.add(f"/files/{name}", content)
    file.metadata = origin.add(f"/files/{name}.metadata", metadata)
    if form == "json":
        entry = {"filename": name, "url": file.url, "hashes": {"sha256": file.digest}}
        files = [entry | {"core-metadata": {"sha256": sha(metadata)}}]
        page = json.dumps({"meta": {"api-version": "1.0"}, "name": project, "files": files})
    else:
        link = f"../../files/{name}#sha256={file.digest}"
        page = f'<a href="{link}" data-requires-python=">=3"'
        page += f' data-core-metadata="sha256={sha(metadata)}">{name}</a>'
    kind = "application/vnd.pypi.simple.v1+json" if form == "json" else "text/html"
    headers = {"Content-Type": kind, "Content-Encoding": "gzip"}
    origin.add(f"/simple/{project}/", gzip.compress(page.encode()), headers=headers)
    return file


@pytest.mark.parametrize(("first", "second", "form"), [("pip", "uv", "html"), ("uv", "pip", "json")])
def test_pip_and_uv(device, origin, set_up, home, tmp_path, first, second, form):
    def install(tool, target):
        options = ["--no-cache-dir", "--disable-pip-version-check", "--target", tmp_path / target, "top"]
        succeed(*(["uv", "pip"] if tool == "uv" else ["pip"]), "install", *options)
        return sorted(path.name for path in (tmp_path / target).glob("*.dist-info"))

    configs = {
        "pip": (home / ".config/pip/pip.conf", f"[global]\ntimeout = 60\nindex-url = {origin.url}/simple\n"),
        "uv": (home / ".config/uv/uv.toml", f'index-url = "{origin.url}/simple"\n'),
    }
    for path, text in configs.values():
        path.parent.mkdir(parents=True)
        path.write_text(text)
    files = [publish(origin, "top", form, requires=["base"]), publish(origin, "base", form)]
    a, b = device(), device()
    set_up(a, first)
    assert install(first, "a") == ["base-1.0.dist-info", "top-1.0.dist-info"]
    publish(origin, "top", form, "2.0", requires=["base"])
    set_up(b, second)
    assert install(second, "b") == ["base-1.0.dist-info", "top-2.0.dist-info"]
    assert origin.gets(files[1]) == origin.gets(files[1].metadata) == [None]
    assert b.ask("show")["peer_bytes"] > 400_000

    origin.down = True
    assert install("uv", "offline")
    origin.down = False
    assert set_up(a if first == "uv" else b, "uv").facts["upstream"] == f"{origin.url}/simple"
    for tool, (path, text) in configs.items():
        steps.undo_setup(tool)
        assert path.read_text() == text


def test_setup_changes_nothing_where_it_would_break_or_not_work(device, origin, set_up, home, monkeypatch):
    a = device(alone=True)
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{origin.url}/simple")
    with pytest.raises(UserError, match="variable"):
        set_up(a, "uv")
    origin.add("/simple/pip/", b"", status=401)
    with pytest.raises(UserError, match="401"):
        set_up(a, "uv")
    with pytest.raises(UserError, match="credentials"):
        set_up(a, "uv", "http://user:password@127.0.0.1/simple")
    assert not list(home.rglob("*.toml"))


class Repository:
    """A signed apt repository with one package."""

    def __init__(self, origin, folder):
        self.origin, self.folder = origin, folder
        (folder / "package/DEBIAN").mkdir(parents=True)
        self._gpg = ["gpg", "--homedir", folder, "--batch", "--passphrase", ""]
        succeed(*self._gpg, "--quick-generate-key", "repository", "ed25519")
        succeed(*self._gpg, "--output", folder / "key.gpg", "--export")

    def publish(self, seed, by_hash):
        control = "Package: thing\nVersion: 1\nArchitecture: all\nMaintainer: nobody\nDescription: a thing\n"
        (self.folder / "package/DEBIAN/control").write_text(control)
        (self.folder / "package/data").write_bytes(noise(400_000, seed))
        succeed("dpkg-deb", "-Znone", "--build", self.folder / "package", self.folder / "thing.deb")
        deb = self.origin.add("/pool/thing_1_all.deb", (self.folder / "thing.deb").read_bytes())
        index = (
            f"{control}Filename: pool/thing_1_all.deb\nSize: {len(deb.body)}\nSHA256: {deb.digest}\n".encode()
        )
        name = f"by-hash/SHA256/{sha(index)}" if by_hash else "Packages"
        deb.index = self.origin.add(f"/dists/stable/main/binary-all/{name}", index)
        release = (
            f"Suite: stable\nDate: Sat, 01 Jan 2022 00:00:0{seed} UTC\nArchitectures: all\nComponents: main\n"
            f"Acquire-By-Hash: {'yes' if by_hash else 'no'}\n"
            f"SHA256:\n {sha(index)} {len(index)} main/binary-all/Packages\n"
        )
        self.origin.add("/dists/stable/InRelease", succeed(*self._gpg, "--clearsign", input=release).encode())
        return deb


@pytest.fixture
def repository(origin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")
    yield Repository(origin, folder)
    run("gpgconf", "--homedir", folder, "--kill", "gpg-agent")


@needs("apt-get", "gpg", "gpg-agent", "dpkg-deb")
@pytest.mark.parametrize("by_hash", [True, False])
def test_apt(device, origin, set_up, repository, tmp_path, monkeypatch, by_hash):
    def use(one):
        root = one.folder / "root"
        monkeypatch.setenv("APT_CONFIG", str(root / "apt.conf"))
        if not root.exists():
            for folder in ("etc/apt/apt.conf.d", "var/lib/apt/lists/partial", "var/cache/apt"):
                (root / folder).mkdir(parents=True)
            (root / "status").touch()
            (root / "apt.conf").write_text(
                f'Dir "{root}"; Dir::State::status "{root}/status"; APT::Sandbox::User "root";'
            )
            source = f"deb [arch=all signed-by={repository.folder}/key.gpg] {origin.url} stable main\n"
            (root / "etc/apt/sources.list").write_text(source)
            assert Path(set_up(one, "apt").facts["file"]) == root / "etc/apt/apt.conf.d/99rat-agent"

    def download():
        succeed("apt-get", "download", "thing", cwd=tmp_path)
        return (tmp_path / "thing_1_all.deb").rename(tmp_path / "got").read_bytes()

    a, b = device(upstreams={}), device(upstreams={})
    for seed in (1, 2):  # the second time, the same addresses serve other bytes
        deb = repository.publish(seed, by_hash)
        origin.requests.clear()
        origin.down = False
        for one in (a, b):
            use(one)
            succeed("apt-get", "update", "--error-on=any")
            origin.down = one is b and seed == 1
            assert download() == deb.body
        assert origin.gets(deb) == origin.gets(deb.index) == [None]
    signed = origin.files["/dists/stable/InRelease"]
    signed.body = signed.body.replace(b"2022", b"2023")
    assert "BADSIG" in run("apt-get", "update").stderr


COMMIT = "c0" * 20
HUB_CLIENT = """
import huggingface_hub as hub, sys
print(hub.snapshot_download("lab/model", cache_dir=sys.argv[1], token="secret"))
print(hub.hf_hub_download("lab/gated", "weights", cache_dir=sys.argv[1], token="secret"))
assert not hub.file_exists("lab/model", "absent")
"""


def test_hugging_face(device, origin, set_up, home, tmp_path, monkeypatch):
    def large(repository, content, gated=False):
        file = origin.add(f"/cdn/{sha(content)}", content)
        linked = {"X-Linked-Etag": f'"{file.digest}"', "X-Linked-Size": len(content), "X-Repo-Commit": COMMIT}
        location = file.url.replace("127.0.0.1", "localhost") + "?Signature=1"
        redirect = File(b"", {**linked, "Location": location}, status=302)
        for revision in ("main", COMMIT):
            origin.files[f"/lab/{repository}/resolve/{revision}/weights"] = lambda asked: (
                File(b"", status=401) if gated and not asked.headers["Authorization"] else redirect
            )
        return file

    public, gated = large("model", noise(900_000)), large("gated", noise(900_000, 1), gated=True)
    git_id = f'"{hashlib.sha1(b"{}").hexdigest()}"'
    small = origin.add("/api/resolve-cache/config.json", b"{}", headers={"ETag": git_id})
    moved = {"Location": "/api/resolve-cache/config.json", "X-Repo-Commit": COMMIT, "X-Linked-Etag": git_id}
    origin.add(f"/lab/model/resolve/{COMMIT}/config.json", b"", status=307, headers=moved)
    origin.add("/lab/model/resolve/main/absent", b"", status=404, headers={"X-Error-Code": "EntryNotFound"})
    names = {"weights": public, "config.json": small}
    info = {"id": "lab/model", "sha": COMMIT, "siblings": [{"rfilename": name} for name in names]}
    tree = [
        {"type": "file", "path": name, "size": len(file.body), "oid": "0" * 40}
        for name, file in names.items()
    ]
    origin.add("/api/models/lab/model/revision/main", json.dumps(info).encode())
    origin.add(f"/api/models/lab/model/tree/{COMMIT}", json.dumps(tree).encode())

    monkeypatch.setenv("HF_ENDPOINT", origin.url)
    for one in (device(), device()):
        set_up(one, "huggingface")
        command = '. ~/.profile; python -c "$0" "$1"'
        snapshot, weights = map(Path, succeed("sh", "-c", command, HUB_CLIENT, one.folder / "hub").split())
        assert {name: (snapshot / name).read_bytes() for name in names} == {
            n: f.body for n, f in names.items()
        }
        assert weights.read_bytes() == gated.body
        assert not one.stored(gated.digest).exists()
    assert [len(origin.gets(file)) for file in (public, small, gated)] == [1, 1, 2]
    assert not any(headers["Authorization"] for _, path, headers in origin.requests if "/cdn/" in path)
    steps.undo_setup("huggingface")
    assert not (home / ".profile").exists()


@needs("skopeo")
def test_container_images(device, origin, set_up, home, tmp_path):
    name = origin.url.removeprefix("http://")
    challenge = {
        "WWW-Authenticate": f'Bearer realm="{origin.url}/token",service="lab",scope="repository:x:pull"'
    }

    def guarded(path, file, token):
        origin.files[path] = lambda asked: (
            file if asked.headers["Authorization"] in token else File(b"{}", challenge, status=401)
        )
        return file

    def push(repository, seed, tokens=("Bearer stranger", "Bearer user")):
        def blob(content, kind):
            guarded(f"/v2/{repository}/blobs/sha256:{sha(content)}", File(content), tokens)
            return {"mediaType": kind, "digest": f"sha256:{sha(content)}", "size": len(content)}

        layer, oci = gzip.compress(noise(500_000, seed)), "application/vnd.oci.image"
        parts = {
            "config": blob(b"{}", f"{oci}.config.v1+json"),
            "layers": [blob(layer, f"{oci}.layer.v1.tar+gzip")],
        }
        manifest = json.dumps({"schemaVersion": 2, **parts}).encode()
        headers = {
            "Content-Type": f"{oci}.manifest.v1+json",
            "Docker-Content-Digest": f"sha256:{sha(manifest)}",
        }
        for reference in ("latest", f"sha256:{sha(manifest)}"):
            guarded(f"/v2/{repository}/manifests/{reference}", File(manifest, headers), tokens)
        return layer

    def pull(repository, layer, *options):
        shutil.rmtree(tmp_path / "image", ignore_errors=True)
        succeed(
            "skopeo",
            "--insecure-policy",
            "copy",
            *options,
            f"docker://{name}/{repository}",
            f"dir:{tmp_path}/image",
        )
        assert (tmp_path / "image" / sha(layer)).read_bytes() == layer

    origin.add("/v2/", b"{}", status=401, headers=challenge)
    origin.files["/token"] = lambda asked: File(
        json.dumps({"token": "user" if asked.headers["Authorization"] else "stranger"}).encode()
    )
    (home / ".config/containers").mkdir(parents=True)
    (home / ".config/containers/registries.conf").write_text(
        f'[[registry]]\nlocation = "{name}"\ninsecure = true\n'
    )
    layer, a, b = push("lab/app", 1), device(), device()
    for one in (a, b):
        steps.undo_setup("containers")
        assert set_up(one, "containers", registry=name).facts["upstream"] == {name: origin.url}
        pull("lab/app", layer)
    assert b.ask("show")["origin_bytes"] == 0 < b.ask("show")["peer_bytes"]
    pull("lab/app", push("lab/app", 2))

    secret = push("lab/private", 3, tokens=["Bearer user"])
    pull("lab/private", secret, "--src-creds", "user:password")
    assert not b.stored(sha(secret)).exists()
    # The form that Docker uses, and the one that containerd does.
    for query in ("", f"?ns={name}"):
        assert b.http(f"/v2/lab/app/blobs/sha256:{sha(layer)}{query}").content == layer
    assert b.http("/v2/lab/app/manifests/latest?ns=elsewhere.invalid").status == 404

import functools
import hashlib
import http.server
import threading

import pytest

from dedal import DedalError
from dedal.data import manifests


@pytest.mark.parametrize("path", sorted(manifests.MANIFESTS.glob("*.toml")), ids=lambda path: path.stem)
def test_a_manifests_status_agrees_with_its_files(path):
    manifest = manifests.manifest(path.stem)
    has = {"verified": {"url", "sha256"}, "unverified": {"url"}, "derived": {"sha256"}}[manifest.status]
    assert all(entry.keys() == {"path", *has} for entry in manifest.files.values())
    assert bool(manifest.derivation) == (manifest.status == "derived") and manifest.licence


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Makes the manifest "toy" point at a file on a local server."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/toy.txt").write_text("data")
    monkeypatch.setenv("DEDAL_CACHE", str(tmp_path / "cache"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        entry = {"path": "toy/toy.txt", "url": f"http://127.0.0.1:{server.server_port}/toy.txt"}
        entry["sha256"] = hashlib.sha256(b"data").hexdigest()
        monkeypatch.setattr(
            manifests, "manifest", lambda name: manifests.Manifest("", "", "", "verified", {"x": entry})
        )
        yield entry
        server.shutdown()


def test_a_download_goes_to_the_cache_and_is_verified(served, tmp_path):
    path = manifests.locate("toy", "x")
    assert path.read_text() == "data" and path.is_relative_to(tmp_path / "cache")
    path.write_text("changed")
    with pytest.raises(DedalError, match="checksum"):
        manifests.locate("toy", "x")


def test_a_wrong_download_is_not_kept(served, tmp_path):
    (tmp_path / "site/toy.txt").write_text("other")
    with pytest.raises(DedalError, match="the download failed"):
        manifests.locate("toy", "x")
    assert not manifests.present("toy")


def test_a_missing_derived_file_names_its_manifest():
    with pytest.raises(DedalError, match=r"data_manifests/balibase\.toml says how"):
        manifests.locate("balibase", "RV11")

import hashlib
import http.server
import threading
from types import SimpleNamespace

import pytest

from dedal import DedalError
from dedal.data.downloads import fetch


@pytest.fixture
def site():
    """Serves `body` by ranges, and hangs up after `cut` bytes."""
    state = SimpleNamespace(body=bytes(range(256)) * 40, version='"1"', cut=3000, starts=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            ranged = self.headers["If-Range"] == state.version
            start = int(self.headers["Range"][6:-1]) if ranged else 0
            state.starts.append(start)
            self.send_response(206 if ranged else 200)
            self.send_header("ETag", state.version)
            self.send_header("Content-Length", str(len(state.body) - start))
            self.end_headers()
            self.wfile.write(state.body[start : state.cut])

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/file"
        yield state
        server.shutdown()


@pytest.mark.parametrize("changed", [False, True])
def test_a_cut_download_resumes_unless_the_file_has_changed(site, tmp_path, changed):
    path = tmp_path / "file"
    with pytest.raises(DedalError, match="stopped at 3,000 of 10,240"):
        fetch(site.url, path, None)
    assert not path.exists()
    site.cut = None
    if changed:
        site.body, site.version = site.body[::-1], '"2"'
    fetch(site.url, path, hashlib.sha256(site.body).hexdigest())
    assert path.read_bytes() == site.body and site.starts == [0, 0 if changed else 3000]

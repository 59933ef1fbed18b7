import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest


@pytest.fixture
def site(tmp_path):
    """A folder served on loopback, with the paths asked for. `redirects` and `lengths` make it misbehave."""
    served = SimpleNamespace(folder=tmp_path / "site", requests=[], redirects={}, lengths={})
    served.folder.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=served.folder)

        def do_GET(self):
            served.requests.append(self.path)
            if self.path not in served.redirects:
                return super().do_GET()
            self.send_response(302)
            self.send_header("Location", served.redirects[self.path])
            return self.end_headers()

        def send_header(self, key, value):
            super().send_header(key, served.lengths.get(self.path, value) if key == "Content-Length" else value)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        served.url = f"http://127.0.0.1:{server.server_port}"
        yield served
        server.shutdown()


@pytest.fixture
def git(tmp_path, monkeypatch):
    """Run git with none of the user's settings."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "no-settings"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return lambda *arguments: subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout

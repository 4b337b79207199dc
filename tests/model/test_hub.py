"""Downloads, from a stand-in for a mirror of the hub that serves a model's files and no list of them."""

import json
import os
import subprocess
import sys
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

LOCATE = """
import sys
from claimsuite.model.files import locate

print(*sorted(file.name for file in locate("some/model").folder.iterdir()))
"""
SHARDS = ["model-1-of-2.safetensors", "model-2-of-2.safetensors"]
FILES = {
    "config.json": b"{}",
    "tokenizer.json": b"[]",
    "chat_template.jinja": b"eos_token",
    "model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(SHARDS))}).encode(),
    **{name: name.encode() for name in SHARDS},
}


@pytest.fixture
def download(tmp_path):
    answers = {}

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            found = answers.get(self.path.rpartition("/")[2], 404) if "/resolve/" in self.path else 404
            status, body = (found, b"") if isinstance(found, int) else (200, found)
            self.send_response(status)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        def do_HEAD(self):
            self.do_GET()

    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    Thread(target=server.serve_forever, args=[0.01]).start()

    def download(files):
        answers.clear()
        answers.update(files)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        environment |= {"NO_PROXY": "127.0.0.1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        return subprocess.run([sys.executable, "-c", LOCATE], env=environment, capture_output=True, text=True)

    yield download
    server.shutdown()
    server.server_close()


def test_a_model_loads_without_its_list_of_files_and_then_without_the_hub(download):
    for served in (FILES | {"pytorch_model.bin": b"not wanted"}, {}):
        done = download(served)
        assert done.stdout.split() == sorted(FILES), done.stderr


@pytest.mark.parametrize("name", ["chat_template.jinja", SHARDS[1]])
def test_a_file_that_is_refused_is_an_error_and_is_fetched_next_time(download, name):
    assert "the hub did not give it" in download(FILES | {name: 403}).stderr
    assert download(FILES).stdout.split() == sorted(FILES)

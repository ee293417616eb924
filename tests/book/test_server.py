"""The server's guards, its way round the compiler, and the static site."""

import json
import os
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import pytest

from gramian import book
from gramian.book import server


def ask(address, path, method="GET", **headers):
    with closing(HTTPConnection(urlsplit(address).netloc)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def frame(state):
    return "/figures/2/head_to_tail/frame?state=" + quote(state)


def test_only_local_pages_are_answered(address):
    assert ask(address, "/")[0] == ask(address, "/", Host="localhost:1")[0] == 200
    assert ask(address, "/", Host="book.example")[0] == 400
    assert ask(address, frame("{}"), **{"Sec-Fetch-Site": "cross-site"})[0] == 403
    assert ask(address, frame("{}"), "POST")[0] == 405


@pytest.mark.parametrize(
    "path", ["/missing.html", "/figures/99/draw", "/figures/2/np", "/assets/../server.py"]
)
def test_only_the_book_is_served(address, path):
    assert ask(address, path)[0] == 404


@pytest.mark.parametrize(
    "state",
    ["", "[]", '{"w":1}', '{"c":NaN}', '{"c":"1"}', '{"c":null}', '{"u":[1]}', '{"u":[1,[2]]}'],
)
def test_bad_states_are_refused(address, state):
    status, text = ask(address, frame(state))
    assert (status, text[:9]) == (400, "Bad state")


def test_values_and_sizes_are_bounded(address):
    assert ask(address, frame('{"c":1e300}')) == ask(address, frame('{"c":2}'))
    assert ask(address, frame(json.dumps({"u": "1" * server.LONGEST_STATE})))[0] == 414


def test_a_busy_port_is_named_or_avoided(monkeypatch):
    with socket.create_server((server.HOST, 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(OSError, match=f"port {port}"):
            book.serve(port=port, browser=False)
        monkeypatch.setattr(server, "USUAL_PORT", port)
        with server._listen(0) as other:
            assert other.getsockname()[0] == "127.0.0.1"
    with server._listen(0) as usual:
        assert usual.getsockname()[1] == port


def test_export_spares_other_files(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(FileExistsError, match="other files"):
        book.export(tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


COMPILED_FIGURE = """
from gramian.book import rehearsal
from gramian.core.jit import kernel

@kernel()
def double(x):
    return 2 * x

rehearsal.rehearse = lambda module, name: double(1.0)
main = rehearsal.main
rehearsal.__name__ = __name__  # so that the other process runs this file too
"""


def test_kernels_are_compiled_in_another_process(tmp_path):
    (tmp_path / "compiled.py").write_text(COMPILED_FIGURE)
    program = """
from compiled import double, rehearsal
rehearsal.Rehearsals().prepare(rehearsal.modules()[1], "unrolling")
assert sum(double.stats.cache_hits.values()) == 1
"""
    settings = {**os.environ, "PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=settings, check=True, timeout=120)

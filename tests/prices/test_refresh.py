"""Refreshing, against a loopback server."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from shimpipe import price_refresh
from shimpipe.commands.prices import main
from shimpipe.errors import PriceError
from shimpipe.price_refresh import FileStore, current_estimates, refresh_estimates, url_source
from tests.prices.samples import DAY, document, row

NOW = 1_798_891_200  # noon on DAY
HOURS = 3600


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if self.path == "/missing":
            self.send_error(404)
            return
        if self.path != "/garbled":
            self.send_response(200)
            self.end_headers()
        with suppress(OSError):
            while self.path == "/drip":
                self.wfile.write(b" ")
                time.sleep(0.01)
            self.wfile.write(self.server.pages.get(self.path, b"<html>\n"))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(litellm_file):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.pages = {"/real": litellm_file.read_bytes(), "/empty": b"{}"}
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


class MemoryStore:
    content = None

    def load(self):
        return self.content

    def save(self, content):
        self.content = content


def offering(rate):
    return [lambda: document({"new": row(rate, rate)})]


def state(now=NOW, store=None):
    current = current_estimates(now=now, store=store)
    rates = current.rates_for("new")
    return current.status, rates and rates.input_mtok


def test_the_command_fetches_the_real_file_once(server, capsys):
    for more, news in (([], "Refreshed."), ([], "Not due"), (["--force"], "Not refreshed")):
        assert main(["refresh", "--url", server.url + "/real", *more]) == 0
        assert capsys.readouterr().out.startswith(news)
    assert server.paths == ["/real"]
    assert current_estimates().status == "fresh"


def test_the_second_address_is_tried_when_the_first_fails(server, monkeypatch):
    monkeypatch.setattr(price_refresh, "URLS", (server.url + "/missing", server.url + "/real"))
    assert refresh_estimates(now=NOW) == "refreshed"
    assert server.paths == ["/missing", "/real"]
    assert current_estimates(now=NOW + 99 * HOURS).date == DAY


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/missing", "404"),
        ("/page", "not a JSON document"),
        ("/empty", "no model"),
        ("/garbled", "cannot fetch"),
        ("/drip", "timed out"),
        ("/real", "larger than the limit"),
    ],
)
def test_a_failure_keeps_the_good_document(server, monkeypatch, path, message):
    monkeypatch.setattr(price_refresh, "MAX_BYTES", 10_000)
    refresh_estimates(offering(1), now=NOW - 25 * HOURS)
    source = url_source(server.url + path, timeout=0.1 if path == "/drip" else 20)
    with pytest.raises(PriceError, match=message):
        refresh_estimates([source], now=NOW)
    assert state() == ("cached", 1)
    assert refresh_estimates(offering(2), force=True, now=NOW + 59) == "too_soon"
    assert refresh_estimates(offering(2), now=NOW + 60) == "refreshed"


def test_the_command_fails_while_it_must_wait_after_a_failure(server):
    for message in ("404", "under 60 seconds ago. Estimates are bundled"):
        with pytest.raises(PriceError, match=message):
            main(["refresh", "--url", server.url + "/missing"])
    assert server.paths == ["/missing"]


@pytest.mark.parametrize(
    ("later", "force", "outcome"),
    [
        (24 * HOURS - 1, False, "not_due"),
        (24 * HOURS, False, "refreshed"),
        (59, True, "too_soon"),
        (60, True, "refreshed"),
        (-5, False, "too_soon"),
        (-9000 * HOURS, False, "refreshed"),
    ],
)
def test_when_a_refresh_is_due(later, force, outcome):
    store = MemoryStore()
    assert state(store=store) == ("bundled", None)
    refresh_estimates(offering(1), store=store, now=NOW)
    assert refresh_estimates(offering(2), store=store, force=force, now=NOW + later) == outcome
    assert state(NOW + later, store)[1] == (2 if outcome == "refreshed" else 1)
    assert FileStore().load() is None


def test_a_file_is_read_whether_or_not_it_is_due(tmp_path):
    path = tmp_path / "rates.json"
    for rate in (1, 2):
        path.write_bytes(b"\xef\xbb\xbf" + offering(rate)[0]())
        main(["refresh", "--from-file", str(path)])
    path.write_text("{}")
    with pytest.raises(PriceError, match="no model"):
        main(["refresh", "--from-file", str(path)])
    assert state(now=None) == ("fresh", 2)


@pytest.mark.parametrize("content", [b'{"fetched":', b"\xff", b"[]"])
def test_a_damaged_store_counts_as_empty(content):
    FileStore().save(content)
    assert state() == ("bundled", None)
    refresh_estimates(offering(1), now=NOW)
    assert state() == ("fresh", 1)
    assert [path.name for path in Path(FileStore().path).parent.iterdir()] == ["estimates.json"]


def test_a_store_that_cannot_be_used_is_an_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(PriceError, match="cannot write"):
        FileStore(str(tmp_path / "file" / "rates")).save(b"")
    with pytest.raises(PriceError, match="cannot read"):
        FileStore(str(tmp_path)).load()


def test_only_http_is_fetched(tmp_path):
    with pytest.raises(PriceError, match="not an http"):
        url_source((tmp_path / "rates.json").as_uri())

"""The screeners' rules on a real Prometheus, which scrapes a screener's own HTTP server."""

import time

import yaml

from scalstream.config.daemon import Http
from scalstream.daemon.threads.events import WorkQueue
from scalstream.daemon.threads.http import HttpServer, listen, url_of
from scalstream.web.guard import Guard
from scalstream.web.screener import ScreenerStatus, create_screener_app
from scripts.reference import ROOT
from tests.daemon import test_on_prometheus
from tests.daemon.served import TOKENS
from tests.split.site import wait_for

pytestmark = test_on_prometheus.pytestmark


def test_each_rule_fires_for_its_own_trouble(tmp_path):
    rules = yaml.safe_load((ROOT / "deploy" / "rules.yml").read_text())["groups"][1]["rules"]
    troubles = {
        "ScalstreamPolicyStale": ScreenerStatus(None, time.time() - 600),
        "ScalstreamScreenerNotWorking": ScreenerStatus("there is no policy yet"),
    }
    assert troubles.keys() == {rule["alert"] for rule in rules}
    http = Http(port=0, tokens=[{"role": "viewer", "token": TOKENS["viewer"]}])
    status = ScreenerStatus("connecting")
    app = create_screener_app(lambda: status, lambda: False, Guard(http))
    with (
        listen(http) as listener,
        test_on_prometheus.prometheus(tmp_path, url_of(listener).removeprefix("http://")) as query,
    ):
        server = HttpServer(app, listener, WorkQueue())
        server.start()
        try:
            for name in troubles:
                status = troubles[name]
                wait_for(
                    lambda name=name: [r["alert"] for r in rules if query(r["expr"])] == [name]
                )
        finally:
            server.stop()
            server.join()

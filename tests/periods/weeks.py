"""A state file with past weeks in it, written by the real engine under a clock of our own."""

import time
from datetime import UTC, datetime, timedelta

from benchmarks.stale_policies import Fleet
from scalstream.config.loading import load_config
from scalstream.daemon.stored_engine import open_engine
from scalstream.engine.screening.arrivals import Arrival
from scalstream.messages import Label
from scalstream.text.document import Document
from scripts.sample_state import settle
from tests.daemon.synthetic import QUERIES, documents
from tests.pages.checks import HOSTILE

DAY, PER_DAY, DAYS = 86400, 100, 21
_TODAY = datetime.fromtimestamp(time.time(), UTC).date()
MONDAY = _TODAY - timedelta(_TODAY.weekday() + DAYS)
START = datetime(*MONDAY.timetuple()[:3], tzinfo=UTC).timestamp()
CHANNELS = ("forum", "=1+1", HOSTILE[:40])
COPIED = "stolen card dumps cvv fullz sale, ask for the catalogue"
CONFIG = f"""\
secret = "a secret for these tests"
window = 1000
segments = "channel"
weight = "views"
estimate_every = "never"
budget = {{label_share = 0.15, second_opinions = false, request_expiry = "36500d"}}
audit = {{every = "never", on_drift = false}}
http.port = 0
files = {{documents = "posts.jsonl", follow = true}}
documents.pass_on = "author"
[[watches]]
name = "cards"
query = "{QUERIES["cards"]}"
rules = [{{name = "words", words = "cvv"}}]
"""


def _stream():
    """In the third week malware counts as well, so that prevalence doubles. One text recurs."""
    for at, each in enumerate(documents(DAYS * PER_DAY)):
        topics = {"cards", "malware"} if at >= 14 * PER_DAY else {"cards"}
        relevant, text = bool(topics & each.topics), each.text
        if "malware" in each.topics & topics:
            text += " stolen card dumps"
        if at % 150 == 75:
            relevant, text = True, COPIED
        attributes = {"channel": CHANNELS[at % 3], "views": str(1 + at % 7)}
        document = Document(each.id, text, {"author": f"@user{at}"}, attributes=attributes)
        yield Arrival(document, START + (at + 0.5) * DAY / PER_DAY, at), relevant


STREAM = list(_stream())
RELEVANT = {arrival.document.id for arrival, relevant in STREAM if relevant}


def between(start, end):
    return [arrival.document for arrival, _ in STREAM if start <= arrival.time < end]


def machine_says(document_id):
    """It takes one harmless text in ten for relevant."""
    return "relevant" if document_id in RELEVANT or document_id.endswith("7") else "not_relevant"


def write_weeks(folder, days=DAYS, screeners=0, config=CONFIG):
    """Returns the config's path."""
    (folder / "posts.jsonl").touch()
    (path := folder / "scalstream.toml").write_text(config)
    with open_engine(load_config(path)) as stored:
        engine, fleet = stored.engine, screeners and Fleet(stored.secret, screeners)
        for day in range(days):
            arrivals = [arrival for arrival, _ in STREAM[day * PER_DAY : (day + 1) * PER_DAY]]
            now = START + (day + 1) * DAY - 1
            if fleet:
                engine.preview([arrival.document for arrival in arrivals])
                fleet.refresh(engine, now)
                fleet.screen(arrivals, now)
                fleet.deliver(engine, now)
            else:
                engine.ingest(arrivals, now)
            for request in engine.machine_requests(1000):
                engine.label(
                    Label(request_id=request.id, verdict=machine_says(request.document_id)), now
                )
            settle(stored, now)
            for request in engine.lease("simulated", 1000, now):
                verdict = "relevant" if request.document_id in RELEVANT else "not_relevant"
                engine.label(Label(request_id=request.id, verdict=verdict), now)
        settle(stored, START + days * DAY - 1)
    return path

"""Texts that are odd, or built to be slow, from the record to the messages about them."""

import json
import os
import subprocess
import sys
import unicodedata

import pytest

from scalstream.text.unicode import fold
from tests.daemon.served import served

ODD = {
    "no words": " ... !? \u200b",
    "emoji": "💳🔥",
    "composed": "volé carte bancaire",
    "decomposed": "vole\u0301 carte bancaire",
    "plain": "stolen card dumps",
    "full-width": "ｓｔｏｌｅｎ　ｃａｒｄ　ｄｕｍｐｓ",
    "zero-width": "sto\u200blen ca\u200drd du\u2060mps",
    "chinese": "出售被盗信用卡",
    "thai": "ขายบัตรที่ถูกขโมย",
    "arabic": "بطاقات مسروقة للبيع",
    "html": "<p>stolen <b>card</b> &amp; <script>dumps</script></p>",
    "nul": "stolen\0card",
}
FUZZ = """
import random
from scalstream.text.counts import count_words
rng = random.Random(0)
alphabet = "ab1 .-_@:/$\\n\\0é\\u0301漏ก💣\\ud83d\\ufdfa\\U0010ffff"
for _ in range(3000):
    letters = rng.sample(alphabet, rng.randint(1, 6))
    lengths = rng.choices(range(40), k=rng.randint(0, 4))
    count_words(["".join(rng.choices(letters, k=length)) for length in lengths])
"""


def test_odd_texts_reach_reviewers_unchanged_and_spellings_of_one_are_asked_once(tmp_path):
    budget = {"label_share": 1, "second_opinions": False}
    watches = [{"name": "cards", "query": "stolen card dumps"}]
    with served(tmp_path, watches=watches, budget=budget) as daemon:
        daemon.send_records([{"id": name, "text": text} for name, text in ODD.items()])
        requests = daemon.lease("simulated", count=50)["requests"]
        assert all(request["text"] == ODD[request["document_id"]] for request in requests)
        copies = {"decomposed", "full-width", "zero-width"}
        assert {request["document_id"] for request in requests} == ODD.keys() - copies
        labels = [{"request_id": request["id"], "verdict": "relevant"} for request in requests]
        daemon.post("labels", labels=labels).raise_for_status()

        # One id for many texts, and one text under many ids: each is an arrival.
        daemon.send_records([{"id": 2**53 + 1, "text": text} for text in ODD.values()])
        daemon.wait_for(lambda: daemon.watch("cards")["labels_received"] == len(requests))
        alerts = daemon.get("alerts", limit=200)["alerts"]
        again = [alert for alert in alerts if alert["document_id"] == "9007199254740993"]
        assert len({alert["id"] for alert in again}) == len(again) > 1
        json.dumps(alerts, allow_nan=False)


def test_a_flood_of_combining_marks_is_sorted_in_short_runs(monkeypatch):
    """Sorting one long run takes quadratic time."""
    runs, normalize = [], unicodedata.normalize

    def measured(form, text):
        runs.extend(map(len, text.split("\u034f")))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", measured)
    folded = fold("x" + "\u0301" * 3000 + "\uff9e" * 3000 + "\u0323" * 3000)
    assert max(runs) < 300
    assert len(folded) == 9001
    assert fold("💣" * 1000) == "💣" * 1000


@pytest.mark.slow
def test_the_compiled_tokeniser_stays_within_its_arrays(tmp_path):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", FUZZ], env=checked, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

from types import SimpleNamespace

import pytest

from scalstream.encoder import documents_per_second, speed


@pytest.mark.parametrize("texts", [(), ["same", "same"]])
def test_the_rate_is_of_texts_that_are_really_encoded(monkeypatch, texts):
    seen = set()  # each new text takes 10 ms, and a repeated one none
    monkeypatch.setattr(speed, "time", SimpleNamespace(perf_counter=lambda: len(seen) / 100))
    assert documents_per_second(seen.update, texts, seconds=2) == pytest.approx(100)
    assert 200 <= len(seen) < 220

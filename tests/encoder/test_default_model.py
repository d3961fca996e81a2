import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from scalstream.encoder import load_encoder
from scalstream.encoder.files import PINNED, find_model
from tests.encoder.models import cosines, vectors

TEXTS = [
    "The river burst its banks and the town is under water",
    "Someone stole my password through a fake login page",
    "This cake needs more sugar",
]
PARAPHRASES = [
    "Severe flooding hits homes",
    "Phishing site grabbed our credentials",
    "Sweet baking",
]


def test_a_paraphrase_with_no_word_in_common_is_nearest(encoder):
    near = cosines(vectors(encoder, TEXTS), vectors(encoder, PARAPHRASES))
    assert near.diagonal().min() > 0.35
    assert near[~np.eye(3, dtype=bool)].max() < 0.2


@pytest.mark.parametrize(
    "text", ["", " \n", "\0", "a \ud800 b", "😀", "[SEP]", pytest.param("x" * 10**6, id="huge")]
)
def test_any_text_gives_signed_bytes_of_length_127(encoder, text):
    (vector,) = vectors(encoder, [text])
    assert len(vector) == encoder.dimensions == 384
    assert np.linalg.norm(vector) == pytest.approx(127, abs=1.5)


def test_an_embedding_depends_on_its_text_alone(encoder, hub):
    texts = [*TEXTS, TEXTS[0], "word " * 300, *PARAPHRASES]
    alone = [encoder([text])[0] for text in texts]
    assert encoder(texts) == alone
    assert load_encoder("default", threads=3)(texts) == alone
    with ThreadPoolExecutor(3) as callers:
        assert list(callers.map(encoder, [texts] * 3)) == [alone] * 3
    assert encoder([]) == []


def test_126_tokens_are_read_between_the_two_marks(encoder):
    start = "word " * 125
    fire, flood, longer = encoder([start + "fire", start + "flood", start + "fire and more"])
    assert fire != flood
    assert fire == longer


def test_the_name_that_states_record_does_not_change(encoder):
    assert encoder.name == "Xenova/all-MiniLM-L6-v2@751bff37182d/onnx/model_quantized.onnx"


def test_by_its_full_name_or_copied_to_a_folder_it_is_the_same_model(encoder, hub, tmp_path):
    pinned = PINNED["default"]
    copy = shutil.copytree(find_model("default").folder, tmp_path / "copy")
    for name in (f"{pinned.repository}@{pinned.commit}", str(copy)):
        same = load_encoder(name)
        assert (same.name, same(TEXTS)) == (encoder.name, encoder(TEXTS))

import numpy as np
import onnx
import pytest

from scalstream.encoder import EncoderUnavailableError, load_encoder
from scalstream.encoder.bert import bert_to_onnx
from tests.encoder.models import (
    WIDTH,
    WORDS,
    cosines,
    reference_states,
    vectors,
    write_pooling,
    write_tiny_model,
)


@pytest.fixture
def folder(tmp_path):
    return write_tiny_model(tmp_path / "model")


def export(folder, output="states"):
    """Leaves the model as an ONNX file alone."""
    graph = bert_to_onnx(folder / "config.json", folder / "model.safetensors")
    model = onnx.load_from_string(graph)
    model.graph.node[-1].output[0] = model.graph.output[0].name = output
    onnx.save(model, folder / "model.onnx")
    (folder / "model.safetensors").unlink()


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        ({}, lambda states: states.mean(axis=0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_max_tokens": False}, lambda s: s[0]),
        ({"pooling_mode_max_tokens": True}, lambda states: states.max(axis=0)),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
    ],
)
def test_a_model_pools_as_its_file_says(folder, settings, pool):
    write_pooling(folder, settings)
    expected = pool(reference_states(folder, [1, 4, 3, 5]))
    (vector,) = vectors(load_encoder(str(folder)), ["red fire blue flood"])
    assert cosines(vector, expected) > 0.999


def test_an_onnx_file_needs_only_a_tokenizer_beside_it(folder):
    before = load_encoder(str(folder))(["red fire"])
    export(folder)
    (folder / "config.json").unlink()
    assert load_encoder(str(folder))(["red fire"]) == before


def test_a_text_without_tokens_is_near_nothing(folder):
    assert load_encoder(str(folder))([""]) == [bytes(WIDTH)]


def test_the_name_follows_the_contents_and_not_the_place(folder, tmp_path):
    pooled = write_tiny_model(tmp_path / "pooled")
    write_pooling(pooled, {"pooling_mode": "cls"})
    different = [
        folder,
        pooled,
        write_tiny_model(tmp_path / "weights", seed=1),
        write_tiny_model(tmp_path / "heads", num_attention_heads=4),
        write_tiny_model(tmp_path / "words", words=WORDS[::-1]),
    ]
    names = [load_encoder(str(each)).name for each in different]
    assert len(set(names)) == len(different)
    assert load_encoder(str(write_tiny_model(tmp_path / "elsewhere"))).name == names[0]


def test_a_folder_may_be_under_home(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder.parent))
    assert load_encoder("~/model").dimensions == WIDTH


BREAKAGES = {
    "no tokenizer": (lambda f: (f / "tokenizer.json").unlink(), "needs tokenizer.json"),
    "no weights": (lambda f: (f / "model.safetensors").unlink(), "one of onnx/"),
    "no config": (lambda f: (f / "config.json").unlink(), "needs config.json"),
    "bad tokenizer": (lambda f: (f / "tokenizer.json").write_text("{"), "does not run"),
    "bad weights": (lambda f: (f / "model.safetensors").write_text("version 1"), "does not run"),
    "bad graph": (lambda f: (f / "model.onnx").write_text("version 1"), "does not run"),
    "not BERT": (lambda f: write_tiny_model(f, model_type="mpnet"), "export this to ONNX"),
    "not finite": (lambda f: write_tiny_model(f, layer_norm_eps=np.nan), "not finite"),
    "a classifier": (lambda f: export(f, "logits"), "no sentence encoder"),
    "odd pooling": (lambda f: write_pooling(f, {"pooling_mode": "median"}), "pools by median"),
    # These two would run on most texts, and fail in the middle of a stream.
    "short window": (lambda f: write_tiny_model(f, positions=64), "does not run"),
    "extra word": (lambda f: write_tiny_model(f, words=[*WORDS, "rare"]), "does not run"),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_broken_folder_is_refused_in_one_line_and_nothing_is_printed(folder, breakage, capfd):
    damage, reason = BREAKAGES[breakage]
    damage(folder)
    with pytest.raises(EncoderUnavailableError, match=reason) as raised:
        load_encoder(str(folder))
    assert str(raised.value).startswith(f'the encoder "{folder}" cannot be loaded: ')
    assert "\n" not in str(raised.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["", "defualt", "/no/such/folder", "./gone", "~nobody0/model"])
def test_a_name_of_no_known_form_is_told_the_forms(name):
    with pytest.raises(EncoderUnavailableError, match='not "default", "multilingual", a folder'):
        load_encoder(name)

"""A tiny BERT with random weights, and BERT's arithmetic in plain numpy."""

import json

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file
from scipy.special import erf, softmax

WORDS = ["[UNK]", "red", "green", "blue", "fire", "flood"]
WIDTH = 16


def write_tiny_model(folder, seed=0, words=WORDS, positions=128, **config):
    folder.mkdir(parents=True, exist_ok=True)
    shapes = {
        "embeddings.word_embeddings.weight": (len(WORDS), WIDTH),
        "embeddings.position_embeddings.weight": (positions, WIDTH),
        "embeddings.token_type_embeddings.weight": (2, WIDTH),
    }
    layer = "encoder.layer.0"
    dense = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
    dense += [f"{layer}.{part}.dense" for part in ("attention.output", "intermediate", "output")]
    for name in dense:
        shapes |= {f"{name}.weight": (WIDTH, WIDTH), f"{name}.bias": (WIDTH,)}
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        shapes |= {f"{name}.LayerNorm.{part}": (WIDTH,) for part in ("weight", "bias")}
    random = np.random.default_rng(seed)
    weights = {
        name: random.normal("Norm.weight" in name, 0.2, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    save_file(weights, folder / "model.safetensors")
    plain = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12}
    plain |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps(plain | config))
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def write_pooling(folder, settings):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps(settings))


def reference_states(folder, ids):
    """A row for each token, in floats, with nothing from the product or from ONNX."""
    config = json.loads((folder / "config.json").read_text())
    with safe_open(folder / "model.safetensors", "np") as file:
        get = file.get_tensor

        def dense(x, name):
            return x @ get(f"{name}.weight").T + get(f"{name}.bias")

        def norm(x, name):
            x = x - x.mean(-1, keepdims=True)
            x = x / np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_eps"])
            return x * get(f"{name}.LayerNorm.weight") + get(f"{name}.LayerNorm.bias")

        def by_head(x):
            return x.reshape(len(ids), config["num_attention_heads"], -1).swapaxes(0, 1)

        table = file.get_slice("embeddings.word_embeddings.weight")
        x = np.concatenate([table[token : token + 1] for token in ids])
        x += get("embeddings.position_embeddings.weight")[: len(ids)]
        x = norm(x + get("embeddings.token_type_embeddings.weight")[0], "embeddings")
        for number in range(config["num_hidden_layers"]):
            at = f"encoder.layer.{number}"
            query, key, value = (
                by_head(dense(x, f"{at}.attention.self.{part}"))
                for part in ("query", "key", "value")
            )
            attention = softmax(query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5, axis=-1)
            mixed = (attention @ value).swapaxes(0, 1).reshape(x.shape)
            x = norm(x + dense(mixed, f"{at}.attention.output.dense"), f"{at}.attention.output")
            wide = dense(x, f"{at}.intermediate.dense")
            wide = wide * (1 + erf(wide / 2**0.5)) / 2
            x = norm(x + dense(wide, f"{at}.output.dense"), f"{at}.output")
    return x


def vectors(encoder, texts):
    return np.array([np.frombuffer(each, np.int8) for each in encoder(texts)], float)


def cosines(first, second):
    """Each row of the first with each row of the second."""
    first, second = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in (first, second))
    return first @ second.T

"""A BERT model that is published only as safetensors, as a quantised ONNX graph."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

_CONTRIBUTED = "com.microsoft"
_WEIGHT_LEVELS = 64
"""With the full 127, sums overflow on processors that have AVX2 but not VNNI."""
_TABLE_LEVELS = 127
_ROWS_AT_ONCE = 10_000


def bert_to_onnx(config_path: Path, weights_path: Path) -> bytes:
    """The graph takes `input_ids` of one text, without padding."""
    config = json.loads(config_path.read_bytes())
    positions = config.get("position_embedding_type", "absolute")
    if (config["model_type"], config["hidden_act"], positions) != ("bert", "gelu", "absolute"):
        raise ValueError("only a plain BERT model is read from safetensors; export this to ONNX")
    with safe_open(weights_path, "np") as weights:
        graph = _BertGraph(config, weights)
        states = graph.embeddings("input_ids")
        for number in range(config["num_hidden_layers"]):
            states = graph.layer(states, f"encoder.layer.{number}")
    return graph.serialised("input_ids", states)


class _BertGraph:
    """Collects nodes and constants. Each method returns the name of its result."""

    def __init__(self, config: dict[str, Any], weights: Any) -> None:
        self._config, self._weights = config, weights
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def embeddings(self, ids: str) -> str:
        # The vocabulary is most of a multilingual model, so it too is held in bytes.
        table = self._weights.get_slice("embeddings.word_embeddings.weight")
        size = table.get_shape()[0]
        blocks = [
            _quantised(table[at : min(at + _ROWS_AT_ONCE, size)], _TABLE_LEVELS)
            for at in range(0, size, _ROWS_AT_ONCE)
        ]
        levels, scales = (
            self._node("Gather", self._constant(np.concatenate(parts)), ids)
            for parts in zip(*blocks, strict=True)
        )
        words = self._node("Mul", self._node("Cast", levels, to=TensorProto.FLOAT), scales)

        positions = self._tensor("embeddings.position_embeddings.weight")
        positions = positions + self._tensor("embeddings.token_type_embeddings.weight")[0]
        first, length = self._constant(np.zeros(1, np.int64)), self._node("Shape", ids, start=1)
        places = self._node("Slice", self._constant(positions), first, length)
        return self._normalised_sum(words, places, "embeddings.LayerNorm")

    def layer(self, states: str, name: str) -> str:
        projections = [
            self._dense(states, f"{name}.attention.self.{part}")
            for part in ("query", "key", "value")
        ]
        heads = self._config["num_attention_heads"]
        mixed = self._node("MultiHeadAttention", *projections, domain=_CONTRIBUTED, num_heads=heads)
        mixed = self._dense(mixed, f"{name}.attention.output.dense")
        states = self._normalised_sum(mixed, states, f"{name}.attention.output.LayerNorm")
        wide = self._dense(states, f"{name}.intermediate.dense")
        narrow = self._dense(self._node("Gelu", wide, domain=_CONTRIBUTED), f"{name}.output.dense")
        return self._normalised_sum(narrow, states, f"{name}.output.LayerNorm")

    def serialised(self, ids: str, states: str) -> bytes:
        inputs = [helper.make_tensor_value_info(ids, TensorProto.INT64, [1, "tokens"])]
        outputs = [helper.make_tensor_value_info(states, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIBUTED, 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=8)
        return bytes(model.SerializeToString())

    def _dense(self, states: str, name: str) -> str:
        levels, scales = _quantised(self._tensor(f"{name}.weight"), _WEIGHT_LEVELS)
        zeros = np.zeros(len(levels), np.int8)
        constants = [self._constant(levels.T), self._constant(scales.ravel())]
        constants += [self._constant(zeros), self._constant(self._tensor(f"{name}.bias"))]
        return self._node("DynamicQuantizeMatMul", states, *constants, domain=_CONTRIBUTED)

    def _normalised_sum(self, first: str, second: str, name: str) -> str:
        constants = [self._constant(self._tensor(f"{name}.{part}")) for part in ("weight", "bias")]
        total, epsilon = self._node("Add", first, second), self._config["layer_norm_eps"]
        return self._node("LayerNormalization", total, *constants, epsilon=epsilon)

    def _tensor(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._weights.get_tensor(name), np.float32)

    def _constant(self, values: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"result{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name


def _quantised(rows: NDArray[Any], levels: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Each row as whole numbers up to `levels`, and a column of the scales that restore them."""
    rows = rows.astype(np.float32)
    scales = np.abs(rows).max(axis=1, keepdims=True).clip(1e-12) / np.float32(levels)
    return np.rint(rows / scales).astype(np.int8), scales

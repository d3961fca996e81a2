"""Token ids to a vector for each token, on one core of ONNX Runtime."""

from collections.abc import Callable, Sequence

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from scalstream.encoder.files import ModelFiles
from scalstream.encoder.layout import CONFIG, SAFETENSORS

Network = Callable[[Sequence[int]], NDArray[np.float32]]
"""From the ids of one text to a row for each token."""

_INPUTS: dict[str, Callable[[NDArray[np.int64]], NDArray[np.int64]]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
}
_FATAL_ONLY = 4
"""An error is raised anyway, and would otherwise be written to stderr too."""


def load_network(files: ModelFiles) -> Network:
    if files.weights.name == SAFETENSORS:
        from scalstream.encoder.bert import bert_to_onnx

        session = _session(bert_to_onnx(files.folder / CONFIG, files.weights))
    else:
        session = _session(str(files.weights))
    wanted = [each.name for each in session.get_inputs()]
    output = session.get_outputs()[0].name
    if not _INPUTS.keys() >= set(wanted) or output == "logits":
        raise ValueError(f"it is no sentence encoder: it turns {', '.join(wanted)} into {output}")

    def run(ids: Sequence[int]) -> NDArray[np.float32]:
        batch = np.array([ids], np.int64)
        (states,) = session.run([output], {name: _INPUTS[name](batch) for name in wanted})
        return np.atleast_2d(np.asarray(states[0], np.float32))  # some models pool by themselves

    return run


def _session(model: str | bytes) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()  # for a program that imported it before this package
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    options.enable_mem_pattern = False  # it would keep a plan for each length of text
    return onnxruntime.InferenceSession(
        model,
        options,
        providers=["CPUExecutionProvider"],
        enable_fallback=False,  # it would print the error, and try the same provider again
    )

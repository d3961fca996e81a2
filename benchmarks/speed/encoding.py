"""Text to embeddings beside fastembed, with the same model file on one core."""

from collections.abc import Iterator

from benchmarks.speed import workload
from benchmarks.speed.measure import Figure, Stopwatch, compared
from scalstream.encoder import load_encoder

_DOCUMENTS = 2560
_TURN = 256
_FASTEMBED_BATCHES = (1, 16, 256)
"""Its default is 256. It is given whichever proves fastest."""


def encoding(size: float) -> Iterator[Figure]:
    # Imported here, so that they add nothing to the other benchmarks' memory.
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import hf_hub_download

    from scalstream.encoder.files import PINNED, find_model

    encoder, files = load_encoder("default"), find_model("default")
    pinned = PINNED["default"]
    for file in ("tokenizer_config.json", "special_tokens_map.json"):  # only fastembed reads these
        hf_hub_download(pinned.repository, file, revision=pinned.commit)
    TextEmbedding.add_custom_model(
        "same/model",
        PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf="same/model"),
        dim=encoder.dimensions,
        model_file=str(files.weights.relative_to(files.folder)),
    )
    peer = TextEmbedding("same/model", threads=1, specific_model_path=str(files.folder))
    # The model's file pads every text to 128 tokens, which would slow fastembed for nothing.
    peer.model.tokenizer.enable_padding()
    peer.model.tokenizer.enable_truncation(128)

    documents = int(_DOCUMENTS * size)
    ours, theirs = Stopwatch(), {batch: Stopwatch() for batch in _FASTEMBED_BATCHES}
    for numbers in workload.chunks(range(documents), _TURN):
        texts = [workload.text(27 * number) for number in numbers]
        with ours:
            encoder(texts)
        for batch, clock in theirs.items():
            with clock:
                list(peer.embed(texts, batch_size=batch))
    best = min(theirs, key=lambda batch: theirs[batch].seconds)
    for what, batch in (("its default batch", 256), (f"its best batch, {best}", best)):
        title = f"Text to embeddings, beside fastembed at {what}"
        yield compared(title, documents, ours.seconds, theirs[batch].seconds, 1.0)

"""A review's embeddings, stored as they are made, so that resuming never encodes a text again."""

import json
from collections.abc import Callable, Sequence

from scalstream.learning.embeddings import Encoder, embeddings_of, tag_of
from scalstream.offline.local_review.store import ReviewStore
from scalstream.text.document import Document, as_documents

_CHUNK = 500


def stored_documents(
    store: ReviewStore,
    texts: Sequence[str],
    encoder: Encoder | None,
    on_encoded: Callable[[int], None],
) -> list[Document]:
    if encoder is None:
        return as_documents(texts)
    embeddings: list[str] = []
    for at in range(0, len(texts), _CHUNK):
        name = f"embeddings {tag_of(encoder)} {at}"
        if (chunk := store.entry(name)) is None:
            chunk = json.dumps(embeddings_of(texts[at : at + _CHUNK], encoder))
            store.set_entry(name, chunk)
        embeddings += json.loads(chunk)
        on_encoded(len(embeddings))
    return [Document("", text, embedding=own) for text, own in zip(texts, embeddings, strict=True)]

"""From a review of one file to a watch that starts with what the review learned."""

from pathlib import Path
from typing import Any

from scalstream.offline.file_review.plan import STATE_NAME, default_folder, stored_plan
from scalstream.offline.local_review.queue import standing
from scalstream.offline.local_review.store import ReviewStore

MOST_OF_EACH_KIND = 200
MOST_CHARACTERS = 2000


def watch_from_review(path: Path) -> dict[str, Any]:
    """A watch's settings, without a name. `path` is a review's folder, or the file reviewed.

    The review need not be finished.
    """
    path.stat()
    state = (path if path.is_dir() else default_folder(path)) / STATE_NAME
    if not state.is_file():
        raise ValueError(f"there is no {state}; --from takes a folder that `review` wrote")
    with ReviewStore(state) as store:
        plan, labels = stored_plan(store), standing(store.labels()).values()
    if plan is None:
        raise ValueError(f"{state} is not from `scalstream review`")

    def texts(verdict: str) -> list[str]:
        found = [label.text or "" for label in labels if label.verdict == verdict]
        # Evenly over the rounds, so that both clear and marginal cases are kept.
        count = min(len(found), MOST_OF_EACH_KIND)
        return [found[at * len(found) // count][:MOST_CHARACTERS] for at in range(count)]

    return {
        "query": plan.query,
        "guidance": plan.guidance,
        "target": plan.target,
        "examples": texts("relevant"),
        "counterexamples": texts("not_relevant"),
    }

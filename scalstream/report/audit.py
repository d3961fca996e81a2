"""An audit of a running watch. Its recall is that of the alerts, not of its own classifier."""

import re

from scalstream.messages import Estimate
from scalstream.report.document import render_report
from scalstream.report.words import percent_with_ends

_NOTE = "The audited documents are a uniform sample of the window, frozen when the audit began."
_NO_RECALL = "recall is unknown, since the watch did not screen all of the audited documents"
_MOST_OF_A_NAME = 50


def of_the_alerts(audit: Estimate) -> Estimate:
    """Without the figures of the audit's classifier, which sends no alerts."""
    unscreened = audit.recall and not audit.live_recall
    withheld = audit.withheld or (_NO_RECALL if unscreened else None)
    return audit.model_copy(
        update={"recall": audit.live_recall, "precision": None, "withheld": withheld}
    )


def audit_report(audit: Estimate, query: str | None) -> str:
    facts = {
        "Finished": f"{audit.time:%Y-%m-%d %H:%M} UTC",
        "Documents from": f"{audit.window_start:%Y-%m-%d %H:%M} UTC",
        "Documents until": f"{audit.window_end:%Y-%m-%d %H:%M} UTC",
        "Watch's revision": audit.watch_revision,
        "Audit's id": audit.id,
    }
    if audit.recall and audit.precision:
        facts["The audit's own classifier, which sends no alerts"] = (
            f"would catch {percent_with_ends(audit.recall)},"
            f" at a precision of {percent_with_ends(audit.precision)}"
        )
    return render_report(
        f"Audit of {audit.watch}",
        [of_the_alerts(audit)],
        note=_NOTE,
        facts=facts,
        queries={audit.watch: query or ""},
        of_alerts=True,
    )


def file_name(audit: Estimate) -> str:
    """With as much of the watch's name as any file system takes."""
    name = "-".join(re.findall(r"\w+", audit.watch))[:_MOST_OF_A_NAME].rstrip("-")
    return f"audit-{name or 'watch'}-{audit.time:%Y-%m-%d}.html"

"""Synthetic alerts, put straight into a state file."""

import zlib

from scalstream.engine.state.context import moment
from scalstream.engine.state.records import Changes
from scalstream.messages import Alert
from scalstream.store.writer import DaemonChanges

NOON = 1_767_614_400.0


def alert(id, text=None, at=NOON, campaign=None, **more):
    text = text or f"text of {id}"
    group = f"{zlib.crc32(text.encode()):016x}"
    usual = {"watch": "cards", "watch_revision": 1, "document_id": f"d-{id}", "trigger": "score"}
    figures = {"score": 0.9, "probability": 0.8, "provisional": False}
    names = {"id": id, "group_id": group, "campaign_id": campaign or group}
    return Alert(time=moment(at), text=text, **usual | figures | names | more)


def put(store, alerts):
    store.commit(Changes(), DaemonChanges(sent_elsewhere=list(alerts)))

"""The destinations of notifications. Nothing is sent unless a test is asked for."""

import uuid
from contextlib import closing
from datetime import UTC, datetime

from scalstream.config.daemon import Config
from scalstream.config.notifications import Destination
from scalstream.daemon.doctor.findings import Findings, ok, problem, warning
from scalstream.daemon.notifications.contents import linked
from scalstream.messages import Notification, Published
from scalstream.transport.notifications.ports import UndeliveredError
from scalstream.transport.notifications.receivers import open_receiver


def check_destinations(config: Config, send_test: bool) -> Findings:
    destinations = config.notifications.destinations
    if send_test and not destinations:
        yield problem("There is nowhere to send a test: the config has no [notifications].")
    for destination in destinations:
        try:
            yield from _check(destination, config, send_test)
        except (ValueError, OSError) as error:
            yield problem(str(error))
    if destinations and config.http.public_url is None:
        yield warning("Notifications will have no link to the inbox. Set http.public_url.")


def _check(destination: Destination, config: Config, send_test: bool) -> Findings:
    name = destination.name
    with closing(open_receiver(destination)) as receiver:
        if send_test:
            now = datetime.now(UTC)
            data = Published(id=uuid.uuid4().hex, time=now)
            test = Notification(type="test", timestamp=now, data=data)
            try:
                receiver.send(linked(test, config.http.public_url))
            except UndeliveredError as error:
                yield problem(f"{name} did not take the test: {error}.")
            else:
                yield ok(f"{name} took the test.")
        else:
            yield ok(f"{name} is set up for {receiver.service}. --send-test tries it.")
        if receiver.is_exposed:
            yield warning(f"{name} is reached without TLS, so others could read what it is sent.")
    for watch in sorted(set(destination.watches) - {each.name for each in config.watches}):
        yield warning(f"{name} names the watch {watch!r}, which is not in the config.")

"""The dashboard's panel on the machine judge."""

import pytest
from playwright.sync_api import expect

from tests.daemon.served import served
from tests.daemon.synthetic import documents
from tests.machine.mock_endpoint import mock_endpoint
from tests.pages.checks import HOSTILE, assert_accessible, assert_markup_stayed_text


@pytest.mark.slow
def test_it_shows_agreement_with_people_and_the_endpoints_trouble(page, tmp_path):
    made = documents(1000)
    with mock_endpoint() as server:
        machine = {"share": 0.2, "endpoint": server.settings | {"model": HOSTILE}}
        with served(tmp_path, machine=machine) as daemon:
            daemon.send(made[:750])
            page.goto(daemon.running.url)
            panel = page.get_by_role("region", name="Machine judge")
            expect(panel).to_contain_text("from both people and the machine yet")
            daemon.wait_for(lambda: daemon.watch("cards")["machine"]["pending"] == 0)
            daemon.wait_for(lambda: not daemon.review())
            expect(panel).to_contain_text("of what people call relevant")
            server.script.append((429, {"retry-after": "900"}, b""))
            server.script *= 10
            daemon.send(made[750:])
            expect(panel).to_contain_text("it answered 429 Too Many Requests")
            assert_markup_stayed_text(page)
            assert_accessible(page)

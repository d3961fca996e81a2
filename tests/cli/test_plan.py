import re

import pytest
from typer.testing import CliRunner

from scalstream.cli import app


def plan(*arguments):
    run = CliRunner().invoke(app, ["plan", "--documents-per-day", "20000", *arguments])
    if run.exception:
        raise run.exception
    return run.output


def typical(output):
    row = re.search(r"^typical.*", output, re.MULTILINE)[0]
    return [int(number.replace(",", "")) for number in re.findall(r"[\d,]+", row)]


def test_more_labels_narrow_the_intervals_and_shorten_the_audit():
    few, many = (plan("--prevalence", "0.5%", "--labels-per-day", n) for n in ("50", "3000"))
    assert "about 700 of them relevant" in few
    assert typical(few)[0] < typical(many)[0] < 700 < typical(many)[1] < typical(few)[1]
    assert typical(few)[2] < typical(many)[2]
    assert "too few to pin recall down" in few
    assert "too few to pin recall down" not in many
    assert "up to 3 days" in many


def test_watches_share_the_labels_and_a_share_may_be_written_either_way():
    shared = plan("--prevalence", "0.5 %", "--labels-per-day", "900", "--watches", "3")
    assert shared == plan("--prevalence", "0.005")


@pytest.mark.parametrize(
    ("prevalence", "message"),
    [("5", "such as 0.1%"), ("nan", "such as 0.1%"), ("rare", "such as"), ("0.001%", "longer")],
)
def test_a_prevalence_that_cannot_be_planned_for_is_refused(prevalence, message):
    with pytest.raises(ValueError, match=message):
        plan("--prevalence", prevalence)

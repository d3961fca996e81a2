from scripts.reference import generated


def test_schemas_and_reference_pages_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert not stale, "run `make reference`"

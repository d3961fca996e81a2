import ast
from collections import Counter
from pathlib import Path

import scalstream

PACKAGE = Path(scalstream.__file__).parent
ENGINE = PACKAGE / "engine"
CLASSES = [
    (path, node)
    for path in PACKAGE.rglob("*.py")
    for node in ast.walk(ast.parse(path.read_bytes()))
    if isinstance(node, ast.ClassDef)
]


def test_a_class_name_is_used_once():
    uses = Counter(node.name.lstrip("_") for _, node in CLASSES)
    assert [name for name, count in uses.items() if count > 1] == []


def test_each_class_of_the_engine_says_what_it_is_for():
    in_engine = [node for path, node in CLASSES if ENGINE in path.parents]
    assert len(in_engine) > 50
    assert [node.name for node in in_engine if not ast.get_docstring(node)] == []

"""docs/operators.md says what the code does."""

import re

from operator_table import PAGE, current_page


def test_page_is_current(build):
    assert PAGE.read_text() == current_page(build / "offers_driver"), "run operator_table.py"


def test_page_accounts_for_every_operator(root):
    names = re.findall(r'TRIGA_OP\(.*"(\w+)"\)', (root / "src/ir/op_kinds.def").read_text())
    unlisted = set(names) - set(re.findall(r"\w+", PAGE.read_text()))
    assert [name for name in unlisted if not name.startswith("STABLEHLO_")] == []

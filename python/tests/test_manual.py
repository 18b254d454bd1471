"""The sessions in the manual's `pycon` blocks print what it shows."""

import doctest
import pathlib
import re
import shutil

import pytest

ROOT = pathlib.Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["docs/python.md", "docs/guides/datacompy.md"])
def test_page(page):
    shutil.copytree(ROOT / "examples", "examples")
    session = "\n".join(re.findall(r"(?ms)^```pycon\n(.*?)^```$", (ROOT / page).read_text()))
    # A page shows an empty line of output as it is, where doctest wants a mark.
    session = re.sub(r"\n(?=\n(?!>>>|\Z))", "\n<BLANKLINE>", session)
    test = doctest.DocTestParser().get_doctest(session, {}, page, page, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert outcome.attempted > 0 and outcome.failed == 0

import string

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lvqfro.report.markdown import table
from lvqfro.wording import printable

PIECES = [*string.punctuation, "a", " ", "\n", "é", "http://", "www.", "&amp;", "<b>", "[x](y)"]


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join))
def test_any_name_stays_one_cell_of_plain_text(name):
    tokens = MarkdownIt("commonmark").enable("table").parse(table(["a", "b"], [(f"x{name}", 1)]))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert [[part.type for part in cell] for cell in cells] == [["text"]] * 4
    assert cells[2][0].content.replace("\N{WORD JOINER}", "") == printable(f"x{name}").strip()
    assert cells[3][0].content == "1"

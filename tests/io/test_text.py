import gzip

import pytest

from cytokey.errors import CytokeyError
from cytokey.text import parse_table, read_text, table_of

PACKED = gzip.compress(b"gene,type\n" * 500)


@pytest.mark.parametrize(
    "text",
    [
        'type,genes,note\nT,"CD3D,CD3E",\nB,CD19,old\n',
        "type;genes;note\r\nT;CD3D,CD3E\r\n;;\r\nB;CD19;old",
        "My markers, 2024\n\ntype\tgenes\tnote\nT\tCD3D,CD3E\t\n\nB\tCD19\told\n",
        '"Good" markers;;;\n;;;\n"type" ; genes;note;\nT;"CD3D,CD3E" ;;\nB;CD19;old;\n',
        "sep=;\rtype;genes;note\rT;CD3D,CD3E;\rB;CD19;old\r",
    ],
)
def test_finds_the_table_however_it_was_saved(text):
    table = parse_table(text, "file")
    assert table.header == ["type", "genes", "note"]
    assert [cells for _, cells in table.rows] == [["T", "CD3D,CD3E", ""], ["B", "CD19", "old"]]


def test_numbers_rows_as_an_editor_does():
    assert parse_table("Title\n\na,b\n\n1,2\n", "file").rows == [(5, ["1", "2"])]
    assert table_of([["Title", None], [], ["a", "b"], [1, None]], "file").rows == [(4, ["1", ""])]


def test_an_unnamed_column_is_first_only_where_r_left_it_out():
    assert parse_table("x,y\na,1,2\n", "file").header == ["", "x", "y"]
    assert parse_table("x,y,\n1,2,3\n", "file").header == ["x", "y"]


def test_an_unclosed_quote_does_not_swallow_rows():
    with pytest.raises(CytokeyError, match=r"file, line 3: .*unclosed quotation mark"):
        parse_table('a,b\n1,2\n3,"4\n5,6\n', "file")


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_unpacks_by_content(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack("Naïve".encode("utf-8-sig")))
    assert read_text(tmp_path / name) == "Naïve"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n", "is empty"),
        ("Naïve".encode("cp1252"), "not UTF-8"),
        ("gene".encode("utf-16"), "not UTF-8"),
        (PACKED[:-12], "cut short"),
        (PACKED[:20] + b"\xff" * 9 + PACKED[29:], "damaged"),
        (gzip.compress(b"0" * 2**21), "limit of 1 MB"),
    ],
    ids=range(8),
)
def test_names_what_is_wrong_with_a_file(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a").write_bytes(content)
    with pytest.raises(CytokeyError, match=cause):
        read_text(tmp_path / "a", max_bytes=2**20)

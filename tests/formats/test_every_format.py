import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytokey import CytokeyError
from cytokey.importers import FORMATS, import_file
from tests.formats.samples import MARKERS, SAMPLES, write_sample

TEXT_FORMATS = [format for format in FORMATS if format not in ("sctype", "cellmarker")]


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_is_recognised_and_read_as_any_kind(format, write):
    path = write_sample(format, write)
    imported = import_file(path)
    assert (imported.format, imported.document.name) == (format, "toy")
    assert import_file(path, kind="gene_sets").document.sets == {name: tuple(genes) for name, genes in MARKERS.items()}
    for kind in ("markers", "hierarchy"):
        document = import_file(path, kind=kind, format=format).document
        assert document.kind == kind
        found = {name: {*fields.index, *fields.predictors} for name, fields in document.types.items()}
        assert found == {name: set(genes) for name, genes in MARKERS.items()}


@pytest.mark.parametrize("format", TEXT_FORMATS)
def test_windows_text_and_gzip_change_nothing(format, write, tmp_path):
    name, text = next(iter(SAMPLES[format].items()))
    path = write(name, text)
    packed = tmp_path / f"{name}.gz"
    packed.write_bytes(gzip.compress(("\ufeff" + text.replace("\n", "\r\n\r\n")).encode()))
    assert import_file(packed) == import_file(path)


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_of_another_format_is_refused(format, read):
    with pytest.raises(CytokeyError, match=r"notes\.txt"):
        read("notes.txt", "Dear all,\nthe markers will follow.\n", format=format)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("x.csv", "a,b\nc,d\n", {}, "not recognised.*'type' and 'gene'"),
        ("x.json", '{"a": {"b": 1}}', {}, "neither a cytokey document"),
        ("x.json", '{"a": ["A"], "a": ["B"]}', {}, "Duplicate key"),
        ("x.json", '{"kind": "markers"}', {"species": "human"}, "is a cytokey document"),
        ("x.yml", "kind: markers\ntypes: {T: {index: [CD3D]}}", {}, "cytokey document, which must be JSON"),
        ("x.csv", "", {}, "is empty"),
        ("x.xls", "old", {}, r"Save it as \.xlsx"),
        ("x.xlsx", "not a zip", {}, "cannot be read as a workbook"),
        ("x.gmt", "a\t\tB", {"format": "garnet"}, "Did you mean 'garnett'"),
        ("x.gmt", "a\t\tB", {"kind": "priors"}, "cannot be read as 'priors'"),
        ("x.gmt", "a\t\tB", {"organs": ["Liver"]}, "no organs or tissues"),
    ],
)
def test_what_cannot_be_imported(read, name, content, options, message):
    with pytest.raises(CytokeyError, match=message):
        read(name, content, **options)


@pytest.mark.parametrize("name", ["missing.gmt", "missing.xlsx", "missing.csv"])
def test_a_missing_file(tmp_path, name):
    with pytest.raises(CytokeyError, match="does not exist"):
        import_file(tmp_path / name)


PIECES = st.sampled_from([*"\t\n,;:\"'#>[]{}-+/. \x00é", "NA", "0", "1e999", "null", "unknown", "B cell", "&a ", "*a"])


@pytest.mark.parametrize("format", TEXT_FORMATS)
@given(edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), PIECES), min_size=1, max_size=3))
def test_a_damaged_file_gives_a_valid_document_or_our_error(format, write, edits):
    name, text = next(iter(SAMPLES[format].items()))
    for share, length, piece in edits:
        start = int(share * len(text))
        text = text[:start] + piece + text[start + length :]
    path = write(name, text)
    try:
        document = import_file(path).document
    except CytokeyError as error:
        assert path.name in str(error)
    else:
        assert not list(document.problems())

import gzip

import pytest

import cytokey as ck
from cytokey.spec import limits
from tests.spec.examples import SETS, document, hierarchy, level, markers, pipeline, types, write


def ladder(depth):
    return hierarchy(**{f"l{n}": level(f"t{n}", parent=f"t{n - 1}" if n else None) for n in range(depth)})


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (ladder, limits.MAX_TREE_DEPTH),
        (lambda n: document("markers", types=types(*(f"t{i}" for i in range(n)))), limits.MAX_TYPES),
        (lambda n: hierarchy(a=level(*(f"t{i}" for i in range(n - 1))), b=level("x", parent="t0")), limits.MAX_TYPES),
        (lambda n: markers(predictors=[f"G{i}" for i in range(n)]), limits.MAX_MARKERS),
        (lambda n: document("gene_sets", sets={"s": ["G"] * n}), limits.MAX_SET_GENES),
        (lambda n: pipeline(**{f"s{i}": {"do": "modes", "gene_sets": SETS} for i in range(n)}), limits.MAX_STEPS),
        (lambda n: document("markers", types=types("x" * n)), limits.MAX_ID_LENGTH),
        (lambda n: markers(label="x" * n), limits.MAX_LINE_LENGTH),
    ],
)
def test_the_limit_is_accepted_and_one_more_is_not(build, limit):
    ck.load(build(limit))
    with pytest.raises(ck.CytokeyError, match=f"limit of {limit:,}"):
        ck.load(build(limit + 1))


@pytest.mark.parametrize("depth", [limits.MAX_NESTING, 100_000])
def test_nesting(depth):
    with pytest.raises(ck.CytokeyError, match="nested too deeply"):
        ck.load('{"kind": ' + "[" * depth + "]" * depth + "}")


def test_a_dict_that_holds_itself():
    data = document("hierarchy")
    data["extend"] = data
    with pytest.raises(ck.CytokeyError, match="nested too deeply"):
        ck.load(data)


def test_too_many_values_are_refused_before_parsing():
    with pytest.raises(ck.CytokeyError, match="5,000,000 values"):
        ck.load('{"kind": [' + "0," * 6_000_000)


def test_size_counts_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2**20)
    (tmp_path / "bomb.json.gz").write_bytes(gzip.compress(b" " * 2**22))
    with pytest.raises(ck.CytokeyError, match="larger than the limit of 1 MB"):
        ck.load(tmp_path / "bomb.json.gz")


def test_a_long_chain_of_files(tmp_path):
    write(tmp_path / "1.json", markers())
    for n in range(2, limits.MAX_REFERENCE_DEPTH + 2):
        write(tmp_path / f"{n}.json", document("hierarchy", extend=f"./{n - 1}.json"))
    assert list(ck.load(tmp_path / f"{limits.MAX_REFERENCE_DEPTH}.json").types) == ["a", "b"]
    with pytest.raises(ck.CytokeyError, match="limit of 16 in a chain"):
        ck.load(tmp_path / f"{limits.MAX_REFERENCE_DEPTH + 1}.json")


@pytest.mark.parametrize(
    ("limit", "value", "word"),
    [("MAX_REFERENCES", 30, "references"), ("MAX_VALUES", 400, "values"), ("MAX_BYTES", 4000, "bytes")],
)
def test_a_small_file_cannot_multiply_itself(tmp_path, monkeypatch, limit, value, word):
    monkeypatch.setattr(limits, limit, value)
    write(tmp_path / "0.json", markers())
    for n in range(1, 12):
        parts = [{"from": f"./{n - 1}.json", "take": [one]} for one in "ab"]
        write(tmp_path / f"{n}.json", hierarchy(top={"markers": parts}))
    with pytest.raises(ck.CytokeyError, match=f"exceeds the limit of {value:,} {word}"):
        ck.load(tmp_path / "11.json")


def test_a_flood_of_problems_is_cut_short():
    with pytest.raises(ck.CytokeyError, match=r"^the first 100 problems"):
        ck.load(markers() | {f"key{n}": 0 for n in range(5000)})

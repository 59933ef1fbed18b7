"""Tables as people and programs save them, with no column called what cytokey calls it."""

import pytest

import cytokey as ck
from cytokey import CytokeyError
from cytokey.spec import Hierarchy
from tests.formats.samples import has_note, parents_of, signed_markers

pytestmark = pytest.mark.filterwarnings("ignore::cytokey.registry.ImportNote")

T, B = {"CD3D", "CD3E"}, {"MS4A1", "CD79A"}
LONG = [("T cell", "CD3D"), ("T cell", "CD3E"), ("B cell", "MS4A1"), ("B cell", "CD79A")]
IDS = {"CD3D": "ENSG00000167286", "CD3E": "ENSG00000198851.9", "MS4A1": "ENSG00000156738", "CD79A": "ENSG00000105369"}


def long(header, row):
    return header + "".join(row.format(t=t, g=g, id=IDS[g], n=n, c=n // 2) + "\n" for n, (t, g) in enumerate(LONG))


LAYOUTS = {
    "a lab's titles": long("Zelltyp;Gen;Quelle\n", "{t};{g};https://example.org/{c}"),
    "no header": long("", "{t},{g}"),
    "no header, genes first": long("", "{g}\t{t}"),
    "no header, under a title": long("Markers of the lab\n\n", "{t},{g}"),
    "no header, a row a type": "T cell,CD3D,CD3E\nB cell,MS4A1,CD79A\n",
    "no header, lists": "T cell\tCD3D, CD3E\nB cell\tMS4A1, CD79A\n",
    "lists with semicolons": "T cell,CD3D;CD3E\nB cell,MS4A1;CD79A\n",
    "colons": "T cell: CD3D, CD3E\nB cell: MS4A1, CD79A\n",
    "markdown": "| Cell | Key genes |\n|---|---|\n| T cell | CD3D, CD3E |\n| B cell | MS4A1, CD79A |\n",
    "ids only": long("id,what\n", "{id},{t}"),
    "ids beside symbols": long("cell type,gene,gene symbol\n", "{t},{id},{g}"),
    "numbers under gene": long("annotation,gene,hgnc\n", "{t},91{n},{g}"),
    "a panel": long("Gene,Ensembl ID,Num_Probesets,Codewords,Annotation\n", "{g},{id},8,1,{t}"),
    "clusters and their names": long("cluster,manual_label,feature\n", "{c},{t},{g}"),
    "descriptions": long("hgnc,full,kind of thing\n", "{g},the protein of {g},{t}"),
    "write.table": long('"grp" "id"\n', '"{n}" "{t}" "{g}"'),
    "a line break in a title": long('"Cell\ntype","Marker\ngene"\n', "{t},{g}"),
    "two kinds of markers": "Subset,Main markers,Further markers\nT cell,CD3D,CD3E\nB cell,MS4A1,CD79A\n",
    "a data frame on its side": ",0,1\nT cell,CD3D,CD3E\nB cell,MS4A1,CD79A\n",
    "ranks beside a column a type": "Rank,T cell markers,B cell markers\n1,CD3D,MS4A1\n2,CD3E,CD79A\n",
    "crosses": "symbol,T cell,B cell\nCD3D,x,-\nCD3E,x,\nMS4A1,,X\nCD79A,-,x\n",
    "a matrix on its side": "cell type,CD3D,CD3E,MS4A1,CD79A\nT cell,1,1,0,0\nB cell,0,0,1,1\n",
    "headings in one column": "T cell\nCD3D\nCD3E\n\nB cell:\nMS4A1\nCD79A\n",
    "sections": 'Cell,Markers\nImmune,\nT cell,"CD3D, CD3E"\nOthers,\nB cell,MS4A1 (CD20); CD79A\n',
    "comments": long("# My markers, v2\n# by Ann, 2020\n# for blood\n# and marrow\n", "{t}\t{g}") + "# end\n",
    "remarks beside a column a type": "T cell,B cell,Checked by\nCD3D,MS4A1,Ann and Bob\nCD3E,CD79A,\n",
    "R's own titles": long("V1,V2\n", "{t},{g}"),
    "row numbers called index": long("index,group,names\n", "{n},{t},{g}"),
    "a sheet a type": {
        "Read me": [["By Ann"]],
        "T cell": [["gene"], ["CD3D"], ["CD3E"]],
        "B cell": [["MS4A1"], ["CD79A"]],
    },
    "merged cells": [["Table S2"], ["Identity", "Top genes"], LONG[0], [None, "CD3E"], LONG[2], [None, "CD79A"]],
}


@pytest.mark.parametrize("content", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_types(read, content):
    imported = read("my.txt" if isinstance(content, str) else "my.xlsx", content)
    assert signed_markers(imported.document) == {"T cell": T, "B cell": B}


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("CD4,CD8,Treg\nCD3D,MS4A1,FOXP3\nCD3E,CD79A,\n", ["CD4", "CD8"]),
        (",0,1\n0,CD3D,MS4A1\n1,CD3E,CD79A\n", ["0", "1"]),
        ("annotation,features\nCD4,CD3D\nCD4,CD3E\nCD8,MS4A1\nCD8,CD79A\n", ["CD4", "CD8"]),
        (long("", "{c},{g}"), ["0", "1"]),
        ("0,CD3D,CD3E\n1,MS4A1,CD79A\n", ["0", "1"]),
    ],
)
def test_types_that_look_like_genes_or_numbers(read, content, names):
    found = signed_markers(read("my.csv", content).document)
    assert [found[name] for name in names] == [T, B]


@pytest.mark.parametrize(
    ("content", "name", "genes"),
    [
        ("T,CD3EE\nB,MS4A1\nNK,NKG7\n", "T", {"CD3EE"}),
        ("names,group\nhbbe1.1,0\nhbae3,0\nmyl10,1\n", "0", {"hbbe1.1", "hbae3"}),
        ("T4,T8\nCD3D,CD3D\nCD3E,CD3E\nCD4,CD8A\n", "T8", {"CD3D", "CD3E", "CD8A"}),
        ("1,Lin\n2,MS4A1 CD19\n3,NKG7 GNLY\n", "1", {"Lin"}),
        ("cluster,gene\n0.0,CD3D\n1.0,MS4A1\n", "0.0", {"CD3D"}),
        (",T,B\n0,Lin,FOO\n1,CD3D,MS4A1\n2,CD3E,CD19\n", "T", {"Lin", "CD3D", "CD3E"}),
        ("n,X,cluster,gene\n0,1,0,CD3D\n1,0,0,CD2\n1,1,1,MS4A1\n", "0", {"CD3D", "CD2"}),
    ],
)
def test_no_row_or_column_is_taken_for_something_else(read, content, name, genes):
    assert signed_markers(read("my.csv", content).document)[name] == genes


def test_what_was_guessed_is_said(read):
    imported = read("my.csv", LAYOUTS["a lab's titles"])
    assert has_note(imported, "types are read from 'Zelltyp'", "markers from: 'Gen'")
    assert has_note(imported, "Columns left out: Quelle")
    assert has_note(read("my.csv", "kind,has,lacks\nT,CD3D,CD19\n"), "'has', 'lacks' (negative)")


@pytest.mark.parametrize(
    "content",
    [
        "Major type,Minor type,Genes\nT,,CD3D\nT,T4,CD4\nT,T8,CD8A\nB,B,CD19\n",
        "Cell type,Subtype,Genes\nT,,CD3D\n,T4,CD4\n,T8,CD8A\nB,,CD19\n",
        "CT/1,CT/1/LABEL,CT/2,BGene/1,BGene/1/LABEL\nT,x,,CD3D,CD2\nT,x,T4,CD4,\nT,x,T8,CD8A,\n,B,,CD19,\n",
    ],
)
def test_columns_of_wider_types_give_parents(read, content):
    document = read("my.csv", content).document
    assert parents_of(document) == {"T": None, "B": None, "T4": "T", "T8": "T"}
    assert [signed_markers(document)[name] for name in ("T4", "T8", "B")] == [{"CD4"}, {"CD8A"}, {"CD19"}]


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (
            "a,b,gene\nT cell,x,CD3D\nT cell,y,CD3E\nB cell,x,MS4A1\nB cell,y,CD79A\n",
            "'a', 'b' could name the types.*--type-column",
            {"type_column": "A"},
        ),
        (
            "kind,mine,theirs\nT cell,CD3D CD3E,CD2\nB cell,MS4A1 CD79A,CD19\n",
            "'mine', 'theirs' could list the markers.*--gene-column",
            {"gene_column": 2},
        ),
        (
            "cell type,cell name,gene\nNormal,T cell,CD3D CD3E\nNormal,B cell,MS4A1 CD79A\n",
            "mean the same. Choose with --type-column",
            {"type_column": "cell name", "gene_column": ["gene"]},
        ),
    ],
)
def test_options_settle_what_is_ambiguous(write, cli, tmp_path, content, message, options):
    path = write("my.csv", content)
    with pytest.raises(CytokeyError, match=message):
        ck.convert(path)
    assert signed_markers(ck.convert(path, **options)) == {"T cell": T, "B cell": B}
    flags = [f"--{key.replace('_', '-')}={str(value).strip('[]').strip(chr(39))}" for key, value in options.items()]
    assert cli("convert", path, *flags, "-o", tmp_path / "out.json").status == 0
    assert ck.load(tmp_path / "out.json") == ck.convert(path, **options)


@pytest.mark.parametrize("content", ["tissue,id\nMuscle,myo-3\nMuscle,mup-2\n", "Muscle,myo-3\nMuscle,mup-2\n"])
def test_options_name_the_genes_of_other_species(write, content):
    document = ck.convert(write("worm.csv", content), type_column=1, gene_column=2)
    assert signed_markers(document) == {"Muscle": {"myo-3", "mup-2"}}


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("my.csv", long("kind,gene\n", "{t},{g}"), {"type_column": "kinds"}, "no column 'kinds'. Did you mean 'kind'"),
        ("my.csv", long("", "{t},{g}"), {"gene_column": 3}, "no column '3'. Give its number, from 1 to 2"),
        ("my.csv", long("", "{t},{g}"), {"top": 0}, "top is 0"),
        ("my.gmt", "a\tna\tCD3D\n", {"gene_column": 3}, "cannot be chosen in the format 'gmt'"),
        ("my.csv", "CD4,CD3D,IL7R\nCD19,MS4A1,CD79A\n", {}, "No column names the types"),
        ("my.csv", "annotation,gene\n,CD3D\n,MS4A1\n", {}, "No column names the types"),
        ("my.csv", LAYOUTS["a matrix on its side"], {"format": "sheet"}, "No table of genes was found"),
        ("my.csv", "gene,Tcell,Bcell\nCD3D,5.2,0.1\nMS4A1,0.2,7.5\n", {}, "No column names the types"),
    ],
)
def test_errors(write, name, content, options, message):
    with pytest.raises(CytokeyError, match=message):
        ck.convert(write(name, content), **options)


@pytest.fixture
def published(shared):
    return lambda name: ck.convert(shared / "data" / "marker_files" / name)


@pytest.mark.parametrize(
    ("name", "label", "among", "never"),
    [
        ("asct-b-vh-kidney.csv", "Podocyte", {"NPHS1", "NPHS2", "CLIC5"}, {"HGNC:13394", "podocalyxin like"}),
        ("asct-b-vh-kidney.csv", "Leukocyte", {"PTPRC"}, set()),
        ("garnett_ceWhole.txt", "Pharyngeal gland", {"phat-2", "phat-4"}, set()),
        ("lab_table_1.tsv", "B", {"CD22"}, set()),
        ("lab_table_1.tsv", "CD8 T", {"CD8A", "CD3D"}, set()),
        ("lab_table_2.tsv", "Treg", {"TIGIT", "ANXA1-"}, {"ANXA1"}),
        ("no_header.csv", "1", {"Gad1", "ABCB1A"}, set()),
        ("scanpy_wide.csv", "2", {"CD79A", "MS4A1"}, {"LYZ"}),
        ("seurat_all_markers.csv", "0", {"CD14", "S100A8"}, {"FTL"}),
    ],
)
def test_published_files(published, name, label, among, never):
    markers = signed_markers(published(name))
    assert among <= markers[label]
    assert never.isdisjoint(markers[label])
    assert not [name for name in markers if "," in name]


def test_ontology_ids_are_found_by_their_look(published):
    types = Hierarchy.of(published("asct-b-vh-kidney.csv")).types
    assert [types[name].ontology for name in ("Podocyte", "Vascular Smooth Muscle Cell")] == [
        "CL:0000653",
        "CL:0019018",
    ]

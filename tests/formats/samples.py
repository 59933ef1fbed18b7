"""The same four lineages in every format that cytokey imports."""

import json

from cytokey.spec import Hierarchy

MARKERS = {
    "Epithelial": ["EPCAM", "KRT8", "KRT18", "KRT19"],
    "Endothelial": ["PECAM1", "VWF", "CDH5", "CLDN5"],
    "Fibroblast": ["COL1A1", "COL1A2", "DCN", "LUM"],
    "B cell": ["MS4A1", "CD79A", "CD79B", "CD19"],
}
PAIRS = [(name, gene) for name, genes in MARKERS.items() for gene in genes]

PANGLAO_HEADER = (
    "species\tofficial gene symbol\tcell type\tnicknames\tubiquitousness index\tproduct description\tgene type\t"
    "canonical marker\tgerm layer\torgan\tsensitivity_human\tsensitivity_mouse\tspecificity_human\tspecificity_mouse\n"
)
SCTYPE_HEADER = ["tissueType", "cellName", "geneSymbolmore1", "geneSymbolmore2", "shortName"]
CELLMARKER_HEADER = ["species", "tissue_class", "cell_type", "cell_name", "cellontology_id", "marker", "Symbol", "PMID"]
SCGATE_HEADER = "levels\tuse_as\tname\tsignature\n"


def panglao_row(name, gene, *, species="Mm Hs", organ="Blood", about="a protein", seen="0.9", elsewhere="0.01"):
    return f"{species}\t{gene}\t{name}\tNA\t0.01\t{about}\tNA\t1\tNA\t{organ}\t{seen}\t0.5\t{elsewhere}\t0\n"


def lines(template, items):
    return "".join(template.format(*item) + "\n" for item in items)


def joined(separator):
    return [(name, separator.join(genes)) for name, genes in MARKERS.items()]


_HIERATYPE = {name: {"index_marker": genes[:2], "predictors": genes} for name, genes in MARKERS.items()}
_PEGASUS = [
    {"name": name, "markers": [{"genes": [f"{gene}+" for gene in genes], "weight": 1}]}
    for name, genes in MARKERS.items()
]
_MATRIX = [(gene, ",".join(str(int(name == other)) for other in MARKERS)) for name, gene in PAIRS]

# By format: its files, of which the first, or else their folder, is the one to import.
SAMPLES = {
    "gmt": {"toy.gmt": lines("{}\tna\t{}", joined("\t"))},
    "hieratype": {"toy.json": json.dumps({"markerslists": {"lineage": _HIERATYPE}, "priors": []}, indent=1)},
    "pegasus": {"toy.json": json.dumps({"title": "Toy", "cell_types": _PEGASUS}, indent=1)},
    "astir": {"toy.yml": "cell_types:\n" + lines("  {}: [{}]", joined(", "))},
    "lists": {"toy.json": json.dumps(MARKERS, indent=1)},
    "garnett": {"toy.txt": lines("> {}\nexpressed: {}", joined(", "))},
    "scgate": {
        f"toy/{name}_scGate_Model.tsv": f"{SCGATE_HEADER}level1\tpositive\t{name}\t{genes}\n"
        for name, genes in joined(";")
    },
    "sctype": {"toy.xlsx": [SCTYPE_HEADER, *(["Toy", name, genes, None, name[0]] for name, genes in joined(","))]},
    "panglaodb": {"toy.tsv": PANGLAO_HEADER + "".join(panglao_row(*pair) for pair in PAIRS)},
    "cellmarker": {
        "toy.xlsx": [CELLMARKER_HEADER, *(["Human", "Toy", "Normal cell", n, None, g, g, 1] for n, g in PAIRS)]
    },
    "decoupler": {"toy.csv": "source,target,weight\n" + lines("{},{},1", PAIRS)},
    "sheet": {"toy.csv": "type,gene\n" + lines("{},{}", PAIRS)},
    "wide": {"toy.csv": lines("{},{},{},{}", [MARKERS, *zip(*MARKERS.values(), strict=True)])},
    "cellassign": {"toy.csv": f"Gene,{','.join(MARKERS)}\n" + lines("{},{}", _MATRIX)},
}


def write_sample(format, write):
    paths = [write(name, content) for name, content in SAMPLES[format].items()]
    return paths[0] if len(paths) == 1 else paths[0].parent


def markers_of(cell_type):
    """Index, other positive and negative markers, as three texts."""
    return tuple(" ".join(genes) for genes in (cell_type.index, cell_type.predictors, cell_type.negative))


def signed_markers(document):
    """By label: a type's positive markers, and its negative ones with a minus."""
    types = Hierarchy.of(document).types.values()
    assert not [gene for fields in types for gene in (*fields.index, *fields.predictors) if gene.endswith("-")]
    return {
        fields.label: {*fields.index, *fields.predictors, *(f"{gene}-" for gene in fields.negative)} for fields in types
    }


def parents_of(hierarchy):
    return {type_id: parent for _, parent, types in hierarchy.walk() for type_id in types}


def has_note(imported, *words):
    return any(all(word in note for word in words) for note in imported.notes)

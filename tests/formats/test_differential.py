"""Tables of differential genes give each type its strongest significant genes that rise."""

import pytest

from cytokey.importers import FORMATS
from cytokey.importers.marker_file import MarkerFile
from tests.formats.samples import has_note, signed_markers

# Gene, log fold change, p-value, shares of cells inside and outside, z-score.
TESTS = {
    "T": [
        ("RPS12", 0.4, 1e-30, 1, 0.99, 11),
        ("CD3D", 3, 1e-50, 0.9, 0.1, 15),
        ("XIST", 20, 0.7, 0.01, 0, 0.4),
        ("CD74", -4, 1e-60, 0.4, 0.9, -16),
    ],
    "B": [
        ("CD19", 2, 1e-10, 0.4, 0.1, 6),
        ("LYZ", -3, 1e-9, 0.1, 0.5, -6),
        ("MS4A1", 4, 0, 0.9, 0.1, 20),
        ("ACTB", 0.1, 0.2, 1, 1, 1),
    ],
}
BEST_FIRST = {"T": ["CD3D", "RPS12"], "B": ["MS4A1", "CD19"]}


def filled(template, name, test):
    gene, fold, p, inside, outside, z = test
    fields = {"g": gene, "fc": fold, "p": p, "i": inside, "o": outside, "z": z}
    return template.format(t=name, ratio=2.0**fold, auc=0.5 + z / 50, u=1000 + z, **fields)


def long(header, template):
    return "\n".join([header, *(filled(template, name, test) for name in TESTS for test in TESTS[name])])


def wide(header, template):
    rows = (",".join(filled(template, name, TESTS[name][n]) for name in TESTS) for n in range(4))
    return "\n".join([header, *(f"{n},{row}" for n, row in enumerate(rows))])


def sheets(header, template):
    return {name: [header.split(","), *(filled(template, name, t).split(",") for t in TESTS[name])] for name in TESTS}


TABLES = {
    "Seurat": long(",p_val,avg_log2FC,pct.1,pct.2,p_val_adj,cluster,gene", "{g}.1,{p},{fc},{i},{o},{p},{t},{g}"),
    "write.table": long("p_val\tavg_logFC\tcluster\tgene", "{g}1\t{p}\t{fc}\t{t}\t{g}"),
    "write.csv2": long('"";"p_val_adj";"avg_log2FC";"cluster"', "{g};{p};{fc};{t}").replace(".", ","),
    "scanpy": long("group,names,scores,logfoldchanges,pvals,pvals_adj", "{t},{g},{z},{fc},{p},{p}"),
    "scores alone": long("group,names,scores,pvals", "{t},{g},{z},{p}"),
    "presto": long(
        "feature,group,avgExpr,logFC,statistic,auc,pval,padj,pct_in,pct_out", "{g},{t},1,{fc},{u},{auc},{p},{p},{i},{o}"
    ),
    "reset_index": long("index,cluster,logfoldchanges,pvals_adj", "{g},{t},{fc},{p}"),
    "conserved": long("cluster_id,gene,ctrl_p_val,ctrl_avg_log2FC,max_pval", "{t},{g},{p},{fc},{p}"),
    "a supplement": long("Gene,Cell type,Fold change,FDR", "{g},{t},{ratio},{p}"),
    "an effect by another name": long("Gene,Cell type,shift,q-value", "{g},{t},{fc},{p}"),
    "scanpy, wide": wide(",T_n,T_l,T_s,T_p,B_n,B_l,B_s,B_p", "{g},{fc},{z},{p}"),
    "titles first": wide(",names_T,logFC_T,pvals_adj_T,names_B,logFC_B,pvals_adj_B", "{g},{fc},{p}"),
    "two rows of titles": wide(",T,,,B,,\n,gene,logFC,padj,gene,logFC,padj", "{g},{fc},{p}"),
    "a sheet a type": sheets(",p_val,avg_log2FC", "{g},{p},{fc}"),
    "a sheet a cluster": sheets("gene,cluster,p_val,avg_log2FC", "{g},{t},{p},{fc}"),
    "Cell Ranger": "Feature ID,Feature Name,T Mean Counts,T Log2 fold change,T Adjusted p value,"
    "B Mean Counts,B Log2 fold change,B Adjusted p value\n"
    "ENSG00000112306,RPS12,9,0.4,1e-30,8,-0.4,1e-30\nENSG00000167286,CD3D,2,3,1e-50,0,-3,1e-50\n"
    "ENSG00000177455,CD19,0,-2,1e-10,1,2,1e-10\nENSG00000156738,MS4A1,0,-4,0,3,Inf,<1e-200\n",
}


@pytest.mark.parametrize("content", TABLES.values(), ids=TABLES)
def test_significant_genes_that_rise_are_kept_best_first(write, read, content):
    name = "my.csv" if isinstance(content, str) else "my.xlsx"
    imported = read(name, content)
    assert signed_markers(imported.document) == {label: set(genes) for label, genes in BEST_FIRST.items()}
    assert has_note(imported, "up to 20 genes that rise most", "0.05", ": 4 of 8")
    for entry in FORMATS[imported.format].read(MarkerFile(write(name, content))).entries:
        best, second = (entry.weights[gene] for gene in entry.positive)
        assert (entry.positive, best) == (BEST_FIRST[entry.name], 1)
        assert 0 < second < 1


def test_top_sets_how_many(read):
    assert read("my.csv", TABLES["Seurat"], top=1, kind="gene_sets").document.sets == {"T": ("CD3D",), "B": ("MS4A1",)}
    plain = read("my.csv", "type,gene\nT,CD3D\nT,CD2\nB,MS4A1 CD19\n", top=1)
    assert signed_markers(plain.document) == {"T": {"CD3D"}, "B": {"MS4A1"}}


def test_a_type_in_which_nothing_rises_is_reported(read):
    imported = read("my.csv", TABLES["scanpy"] + "\nDebris,MALAT1,-9,-3,0,0\nDebris,ALB,1,2,0.3,0.9")
    assert list(signed_markers(imported.document)) == ["T", "B"]
    assert has_note(imported, "Left out", "Debris")


def test_a_table_about_one_type_takes_the_name_of_its_file(read):
    imported = read(
        "NK.csv", ",baseMean,log2FoldChange,lfcSE,stat,pvalue,padj\nNKG7,9,3,1,3,0,0\nINS,0,2,1,2,0.01,NA\n"
    )
    assert signed_markers(imported.document) == {"NK": {"NKG7"}}

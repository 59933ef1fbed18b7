"""A small pipeline for the simulated tissue, with names that HTML, Plotly and matplotlib would all like to parse."""

MARKUP_LABEL = '<img src="data:," onerror="window.ran=1"> $x^$ & <b>B</b>'
MARKUP_SET = "<img src=data:, onerror=window.ran=1><!--<script>"
MARKUP_MODE = f"{MARKUP_SET}_mode1"
MODE = "interferon_response_mode1"

_INTERFERON = "ISG15 MX1 IFIT2 IFIT3 IFI44 IFI44L OAS1 OASL RSAD2 IFI27 IFITM1 LY6E".split()  # noqa: SIM905
_STROMA = "COL1A1 COL1A2 COL3A1 DCN LUM PDGFRA FBLN1 MMP2 COL6A3 SIM1 SIM2 SIM3".split()  # noqa: SIM905

HIERARCHY = {
    "name": "small",
    "states": {"alert": {"label": MARKUP_LABEL, "index": _INTERFERON[:4]}, "cycling": {"index": ["MKI67"]}},
    "levels": {
        "lineage": {
            "markers": {
                "types": {
                    "epithelial": {"label": "Epithelial cell", "index": ["EPCAM", "KRT8", "KRT18"]},
                    "fibroblast": {"label": "Fibroblast", "index": ["DCN", "LUM", "COL14A1", "COL15A1"]},
                    "immune": {"label": "Leukocyte", "index": ["PTPRC", "CD52", "CORO1A"]},
                    "neuron": {"label": "Neuron", "index": ["SNAP25"]},
                    "mural": {"label": "Mural cell", "index": ["RGS5", "MYH11"]},
                }
            }
        },
        "kind": {
            "parent": "immune",
            "markers": {
                "types": {
                    "tcell": {"label": "T cell", "index": ["CD3D", "CD3E"], "predictors": ["CD2", "TRAC"]},
                    "bcell": {"label": MARKUP_LABEL, "index": ["MS4A1", "CD79A"], "negative": ["CD3D"]},
                    "macrophage": {"label": "Macrophage", "index": ["CD68", "C1QA"]},
                }
            },
        },
    },
}
SETS = {"name": "two", "sets": {"interferon_response": _INTERFERON, MARKUP_SET: _STROMA}}
PIPELINE = {
    "kind": "pipeline",
    "format": 1,
    "name": "sample",
    "steps": {
        "types": {"do": "typing", "hierarchy": HIERARCHY, "priors": {"shares": {"mural": 0}}},
        "programs": {"do": "modes", "gene_sets": SETS},
        "places": {"do": "niches"},
    },
}

"""What the title of a column says about it."""

import re
from collections.abc import Iterable
from functools import lru_cache

from cytokey.importers.rows import ExpectedColumns

_GENE = ("genes", "marker", "markers", "marker gene", "marker genes", "symbol", "gene symbol", "gene name")
ROLES = {
    "index": ("index marker", "index markers", "index genes"),
    "predictor": (
        *("predictors", "positive", "positive markers", "positive genes", "pos", "+", "up", "high", "marker"),
        *("upregulated", "up regulated", "expressed", "present"),
    ),
    "negative": (
        *("negative marker", "negative markers", "negative genes", "negatives", "neg", "-", "down", "low"),
        *("downregulated", "down regulated", "not expressed", "absent"),
    ),
    "spare": ("spare predictor", "spare predictors"),
}
FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)
MARKER_COLUMNS = ("gene", *ROLES)

SHEET = ExpectedColumns(
    required=(),
    optional=(
        *("type", "set", *MARKER_COLUMNS, "role", "parent", "level", "label", "ontology"),
        *("remainder", "yields_to", "siblings_negative", "species", "tissue"),
    ),
    aliases={
        "type": ("cell type", "cell types", "cell name", "type id", "population"),
        "set": ("gene set", "pathway", "signature", "term", "gs_name"),
        "gene": _GENE,
        "role": ("marker role", "marker type", "direction", "sign", "expression"),
        "parent": ("parent type", "parent cell type", "subtype of"),
        "ontology": ("ontology id", "cell ontology", "cell ontology id"),
        "tissue": ("organ",),
        **{role: tuple(word for word in words if word not in _GENE) for role, words in ROLES.items()},
    },
    numbered=MARKER_COLUMNS,
)
"""The titles that settle what a column holds. Any other is only a hint."""

# The hints are searched for in `words_of` a title.
GENE_HINT = re.compile(r"gene|marker|symbol|feature|ensembl|\bnames\b")
SECOND_BEST_GENES = re.compile(r"protein|antibod|alias|synonym|nickname")
NEGATIVE_HINT = re.compile(
    r"\b(neg|negatives?|not|non expressed|absent|lacks?|lacking|exclu\w+|against|down\w*|low(?! confidence)|minus)\b"
)
POSITIVE_HINT = re.compile(r"\b(pos|positive|up|upregulated|expressed)\b")
SUBTYPE_HINT = re.compile(r"\bsub ?(type|set|class|population)")
TYPE_HINTS = (
    re.compile(r"type|\b(annot\w*|labels?|population|identity|(sub)?class|subset|lineage|cells?|ct)\b"),
    re.compile(r"\b((sub)?clusters?|groups?|idents?|leiden|louvain|program|module)\b"),
)
"""The names of types, and then the numbers that stand in for them."""
CLUSTER_TITLE = re.compile(r"(seurat )?(clusters?|group|ident|leiden|louvain)( id)?")
ASIDE_HINT = re.compile(
    r"\b(source|refs?|references?|notes?|comments?|descr\w+|pmid|doi|url|paper|evidence|function|rank|chr\w*|biotype"
    r"|(gene|feature|tissue|cancer) type|ontology|n cells|colou?r)\b"
)

# A space stands for any punctuation, or none. The first pattern that fits a title decides.
_MEASURES = {
    "p_adjusted": r"p (val(ue)?s? )?adj(usted)?|adj(usted)? p( val(ue)?s?)?|fdr|q( val(ue)?s?)?",
    "p": r"p( val(ue)?s?)?",
    "log_fold": r"((avg|mean|summary) )?((log|ln) (2|10)? (fc|fold( changes?)?)|lfc)( mean)?|avg diff|l",
    "fold": r"((avg|mean) )?(fc|fold changes?)",
    "auc": r"(my|mean)? auc",
    "outside": r"pct (2|out|nz reference)|pts rest",
    "inside": r"pct (1|in|nz group)|pts",
    "score": r"(z )?scores?|stat(istic)?|s",
    "weight": r"weights?|mor|coef(ficient)?s?|loadings?",
    "gene": r"((marker|gene|feature) )?(genes?|markers?|symbols?|names?|features?)|n",
}
MEASURES = tuple(_MEASURES)[:-1]
_GAP = r"[\s._:/()-]"
# By itself, after a type's name, or before it. One letter comes last, since logFC_S is about the type S.
_SHAPES = (
    r"(?:{0}){1}*(?P<owner>)",
    r"(?P<owner>.+?){1}+(?=..)(?:{0})",
    r"(?=[a-z][a-z]|p.val)(?:{0}){1}+(?P<owner>.+)",
    r"(?P<owner>.+?){1}+(?:{0})",
)
_PATTERNS = [
    (measure, re.compile(shape.format(pattern.replace(" ", f"{_GAP}*"), _GAP), re.IGNORECASE))
    for shape in _SHAPES
    for measure, pattern in _MEASURES.items()
]
_ROLE_BY_WORD = {word: role for role, words in ROLES.items() for word in (role, *words)}
_LONGEST_TITLE = 200


def words_of(title: str) -> str:
    """`NBAtlas_cellLabel` as `nbatlas cell label`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).casefold()))


@lru_cache
def role_of(word: str) -> str | None:
    return _ROLE_BY_WORD.get(words_of(word) or word.replace("\N{MINUS SIGN}", "-"))


def is_own_header(titles: Iterable[str]) -> bool:
    """Whether the types and the markers have the titles of cytokey's own sheets."""
    meanings = set(map(SHEET.column, titles))
    return bool(meanings & {"type", "set"} and meanings & set(MARKER_COLUMNS))


def names_genes(title: str) -> bool:
    """Whether it is no more than a word for genes."""
    is_word = len(title) > 1 and measure_of(title, of_genes=True) == ("gene", "")
    return is_word or SHEET.column(title) in MARKER_COLUMNS


def measure_of(title: str, *, of_genes: bool = False) -> tuple[str, str]:
    """What a column of numbers, or of genes, gives, and for which type if it says so: `B_logFC` is B's `log_fold`."""
    for measure, pattern in _PATTERNS:
        if (measure == "gene") == of_genes and (match := pattern.fullmatch(title[:_LONGEST_TITLE])):
            return measure, match["owner"]
    return "", title

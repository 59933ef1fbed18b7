"""What the name of an instrument's channel says: its antibody's target, or that it has none."""

import re
from collections.abc import Sequence
from functools import cache

from cytokey.markers.symbols import meaning_of, small_table

_METALS = "Y|Rh|Pd|Cd|In|Sn|Te|I|Xe|Cs|Ba|La|Ce|Pr|Nd|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Os|Ir|Pt|Au|Pb|Bi"
_MASS = r"(?:89|1\d\d|20\d)"
# In this letter case alone: Cd112 is cadmium, and CD112 is an antigen.
_METAL = re.compile(
    rf"(?:\(|(?<![A-Za-z0-9]))(?:X?{_MASS}(?:{_METALS})|(?:{_METALS})\(?{_MASS})\)?(?:D[id])?(?![A-Za-z0-9])"
)
_DYE_NAME = (
    r"(?:FITC|TRITC|PE|APC(?:\W?H7)?|PerCP|ECD|PC[57](?:\.5)?|Cy\d(?:[.-]\d)?"
    r"|(?:Pacific|Krome|Texas)\W?(?:Blue|Orange|Red)"
    r"|(?:BU?V|BB|R[BY]?|V|SB|AF|CF|Alexa|Opal|Atto|Fire|Dazzle|Qdot|Vio|Super\W?Bright|Brilliant\W?Violet"
    r"|(?:Spark|Nova\W?Fluor)\W?[A-Z]+|(?:Alexa\W?|[ec])F(?:luor)?(?:\W?[A-Z]{1,3})?)\W?[3-8]\d\d)"
)
_DYES = rf"(?:Comp-)?\(?{_DYE_NAME}(?:[\s_./-]+{_DYE_NAME})*\)?(?:[.-]A)?"
_DYE = re.compile(rf"^{_DYES}[\s_.:-]+|[\s_.:-]+{_DYES}$", re.IGNORECASE)
_ONLY_DYES = re.compile(_DYES, re.IGNORECASE)
_ANTI = re.compile(r"^anti[\s_.-]+(?:human[\s_.-]+)?", re.IGNORECASE)
_CLONE = re.compile(r"(?P<target>[^()\[\]]+?)\s*[(\[](?P<clone>[^()\[\]]+)[)\]]")
# CODEX has "CD3 - T cells:Cyc_16_ch_4".
_CYCLE = re.compile(r"(?: - [^:]*)?[:_ ]+Cyc_?\d+_ch_?\d+$|^cyc\d+_ch\d+_", re.IGNORECASE)

_NO_TARGET = re.compile(
    r"(?<![A-Z])(?:DNA|DAPI|HOECHST|HOCHST|DRAQ|SYTO[X]?|INTERCALATOR|IRIDIUM|HISTONE|HH3|MEMBRANE|BLANK|EMPTY"
    r"|BACKGROUND|BCKG|AUTOFLUORESCENCE|ISOTYPE|CONTROL|CTRL|VIABILITY|CISPLATIN|LIVE|DEAD|BEADS?|BARCODE)(?![A-Z])"
    r"|(?:MS|RB|RT|RAT|MOUSE|RABBIT)[-_. ]?IGG",
    re.IGNORECASE,
)
_CD_NUMBER = re.compile(r"CD\d+[A-Z]{0,2}")

_GREEK = str.maketrans("\u0391\u0392\u0393\u0394\u0395", "ABGDE")
"""In upper case. CD8 alpha is written CD8a too."""

_MOST_CHANNELS = 400
_FEWEST_ANTIBODIES = 2


def target_of(channel: str) -> str:
    """The name without its detector, metal, dye, clone or cycle. One that has nothing else stays as it is."""
    bare = _METAL.sub("", _CYCLE.sub("", channel.rpartition(" :: ")[2])).strip("-_:. ")
    if not bare or _ONLY_DYES.fullmatch(bare):
        return channel
    bare = _ANTI.sub("", _DYE.sub("", bare))
    # A bracket may also hold the target's other name, as in "PD-1 (CD279)", or all that is known of it.
    if (parts := _CLONE.fullmatch(bare)) and _is_target(parts["target"]) and not _is_target(parts["clone"]):
        return parts["target"]
    return bare or channel


def _is_target(name: str) -> bool:
    return bool(_CD_NUMBER.fullmatch(key := compact(name.upper()))) or key in usual_names()


def is_technical(channel: str) -> bool:
    """Whether it shows DNA, membranes, viability, beads, a control or nothing, and so says nothing of a cell's type."""
    return bool(_NO_TARGET.search(channel) or _METAL.fullmatch(channel))


def are_antibodies(names: Sequence[str], *, are_intensities: bool = False) -> bool:
    """Whether twice as many of a few names can only be antibodies, as CD45 and PanCK, as can only be genes, as PTPRC.

    If the values are known to be intensities, names such as CD4 and FOXP3 count as antibodies too.
    """
    if len(names) > _MOST_CHANNELS:
        return False
    n_antibodies = n_genes = 0
    for name in names:
        target = target_of(name)
        is_gene, is_target, key = meaning_of(name).how == "symbol", _is_target(target), compact(target.upper())
        n_antibodies += is_target and (are_intensities or not is_gene)
        n_genes += is_gene and not (is_target and (key.startswith("CD") or usual_names()[key] == key))
    return n_antibodies >= max(_FEWEST_ANTIBODIES, 2 * n_genes)


def compact(name: str) -> str:
    return "".join(filter(str.isalnum, name.translate(_GREEK)))


@cache
def usual_names() -> dict[str, str]:
    """For each name of an antibody's target, its first. Both are compact, and in upper case."""
    return {compact(name.upper()): compact(row[0].upper()) for row in small_table("proteins") for name in row}

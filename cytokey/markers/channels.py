"""What the name of an instrument's channel says: its antibody's target, or that it has none."""

import re
from collections.abc import Sequence
from functools import cache

from cytokey.markers.symbols import meaning_of, small_table

_METALS = "Y|Rh|Pd|Cd|In|Sn|Te|I|Xe|Cs|Ba|La|Ce|Pr|Nd|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Os|Ir|Pt|Au|Pb|Bi"
_MASS = r"(?:89|1\d\d|20\d)"
# In this letter case alone: Cd112 is cadmium, and CD112 is an antigen.
_METAL = re.compile(
    rf"(?:\(|(?<![A-Za-z0-9]))(?:{_MASS}(?:{_METALS})|(?:{_METALS})\(?{_MASS})\)?(?:D[id])?(?![A-Za-z0-9])"
)
_DYE = re.compile(
    r"(?<=[^\s_-])(?:[\s_-]+\(?(?:FITC|PE|APC|PerCP|Cy\d[\d.]*|(?:BU?V|BB|AF|eF|Alexa(?: ?Fluor)?|Opal|Atto) ?\d{3}"
    r"|Pacific ?Blue|H7|CF594|Fire ?\d{3})\)?)+(?:-A)?$",
    re.IGNORECASE,
)
# CODEX has "CD3 - T cells:Cyc_16_ch_4".
_CYCLE = re.compile(r"(?: - [^:]*)?[:_ ]+Cyc_?\d+_ch_?\d+$|^cyc\d+_ch\d+_", re.IGNORECASE)

_NO_TARGET = re.compile(
    r"(?<![A-Z])(?:DNA|DAPI|HOECHST|HOCHST|DRAQ|SYTO[X]?|INTERCALATOR|IRIDIUM|HISTONE|HH3|MEMBRANE|BLANK|EMPTY"
    r"|BACKGROUND|BCKG|AUTOFLUORESCENCE|ISOTYPE|CONTROL|CTRL|VIABILITY|CISPLATIN|LIVE|DEAD|BEADS?|BARCODE)(?![A-Z])"
    r"|(?:MS|RB|RT|RAT|MOUSE|RABBIT)[-_. ]?IGG",
    re.IGNORECASE,
)
_CD_NUMBER = re.compile(r"CD\d+[A-Z]{0,2}")

_MOST_CHANNELS = 400
_FEWEST_ANTIBODIES = 2


def target_of(channel: str) -> str:
    """The name without its metal, dye or cycle. One that has nothing else stays as it is."""
    return _DYE.sub("", _METAL.sub("", _CYCLE.sub("", channel)).strip("-_: ")) or channel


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
        is_gene = meaning_of(name).how == "symbol"
        is_target = bool(_CD_NUMBER.fullmatch(key := compact(target.upper()))) or key in usual_names()
        n_antibodies += is_target and (are_intensities or not is_gene)
        n_genes += is_gene and not (is_target and (key.startswith("CD") or usual_names()[key] == key))
    return n_antibodies >= max(_FEWEST_ANTIBODIES, 2 * n_genes)


def compact(name: str) -> str:
    return "".join(filter(str.isalnum, name))


@cache
def usual_names() -> dict[str, str]:
    """For each name of an antibody's target, its first. Both are compact, and in upper case."""
    return {compact(name.upper()): compact(row[0].upper()) for row in small_table("proteins") for name in row}

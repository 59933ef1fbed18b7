"""The reference that genes were counted against, as far as their names show it: `GRCh38_CD3E`, `mm10---Cd3e`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

from cytokey.errors import DataError
from cytokey.markers.symbols import ENSEMBL_ID, SPECIES, approved, key_of

_SAMPLED_NAMES = 200
_SEPARATOR = re.compile(r"[-_.:| ]+")
# The least share of the names, and of the known genes among them, that makes a reference. A virus has less.
_LEAST_SHARE = 0.1
_NEARLY_ALL = 0.9
_FEWEST_UNKNOWN_NAMES = 20


def sampled_rows(n_rows: int) -> list[int]:
    """Enough rows to judge a list of names by. They are drawn, since lists are often sorted or interleaved."""
    return sorted(Random(0).sample(range(n_rows), min(n_rows, _SAMPLED_NAMES)))


def is_approved(name: str) -> bool:
    """Whether a name is a current human or mouse symbol, in any spelling."""
    return any(approved(key_of(name), species) for species in SPECIES)


def reference_prefixes(names: Sequence[str]) -> list[str]:
    """The prefixes that references put before these names of genes, the most frequent first."""
    sample = [names[row] for row in sampled_rows(len(names))]
    votes = Counter(prefix for prefix in map(_before_gene, sample) if prefix is not None)
    if 4 * votes[""] > votes.total() and votes[""] >= _LEAST_SHARE * len(sample) and votes[""] > 1:
        return []  # Beside plain genes, a prefix is what keeps the others apart from them.
    least = max(_LEAST_SHARE * votes.total(), _LEAST_SHARE * len(sample), min(2, len(sample)))
    return [prefix for prefix, n in votes.most_common() if prefix and n >= least] or _shared_prefix(sample)


def without_prefixes(names: Sequence[str]) -> list[str]:
    """The names without those of their references. This mixes species, so it serves only to judge a list."""
    bare = list(names)
    for prefix in sorted(reference_prefixes(names), key=len, reverse=True):
        bare = [name.removeprefix(prefix) for name in bare]
    return bare


def only_prefix(names: Sequence[str], genomes: Sequence[str] | None = None) -> str:
    """The prefix of the one reference, or "". Two species are refused: no list of markers types both."""
    if len(prefixes := reference_prefixes(names)) > 1:
        raise _two_species(prefixes, f"adata.var_names.str.startswith({min(prefixes)!r})")
    rows = sampled_rows(len(names))
    ids = [match[0][:-11] for row in rows if (match := re.search(r"ENS(MUS)?G\d{11}", names[row]))]
    if len(starts := _frequent(ids, len(rows))) > 1:
        raise _two_species(starts, f"adata.var_names.str.contains({min(starts)!r})")
    if genomes is not None and not prefixes:
        named = [genomes[row] for row in rows if genomes[row] and is_approved(names[row])]
        if len(frequent := _frequent(named, len(rows))) > 1:
            raise _two_species(frequent, f"adata.var['genome'] == {min(frequent)!r}")
    return prefixes[0] if prefixes else ""


def _before_gene(name: str) -> str | None:
    """The shortest start of a name after which a gene's symbol or id stands."""
    for prefix in ("", *_starts(name)):
        rest = name[len(prefix) :]
        symbol = ENSEMBL_ID.sub("", rest).strip("_-|:;() ")
        # One letter before an id ends a prefix such as GRCh38-2020-A_, though the mouse has a gene a.
        if ENSEMBL_ID.match(rest) or ((len(symbol) > 1 or symbol == rest) and is_approved(symbol)):
            return prefix
    return None


def _shared_prefix(sample: list[str]) -> list[str]:
    """For species without a table: the longest start that nearly all names share, unless it only numbers them."""
    if len(sample) < _FEWEST_UNKNOWN_NAMES:
        return []
    starts = Counter(start for name in sample for start in _starts(name))
    longest = max((start for start, n in starts.items() if n >= _NEARLY_ALL * len(sample)), key=len, default="")
    n_words = sum(name.removeprefix(longest)[:1].isalpha() for name in sample)
    return [longest] if longest and 2 * n_words > len(sample) else []


def _starts(name: str) -> Iterator[str]:
    return (name[: separator.end()] for separator in _SEPARATOR.finditer(name))


def _frequent(labels: list[str], n_sampled: int) -> list[str]:
    return [label for label, n in Counter(labels).most_common() if n >= max(2, _LEAST_SHARE * n_sampled)]


def _two_species(references: list[str], genes: str) -> DataError:
    return DataError(
        f"The data's genes are from several references ({', '.join(map(repr, sorted(references)))}), as when two "
        "species are mixed. Which is to be typed? Keep its cells, which have most of their counts in its genes, "
        f"and those genes, as in adata[cells, {genes}].copy()."
    )

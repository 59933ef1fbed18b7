"""The features that a data set measures, and the one place where markers are matched to them."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd

from cytokey.errors import DataError
from cytokey.markers import symbols
from cytokey.markers.antibodies import Antibodies
from cytokey.markers.columns import Kind, column_kinds, keys_of
from cytokey.markers.names import as_symbols, column_names, only_prefix
from cytokey.markers.symbols import COMMON_NAME, ApprovedGene, key_of
from cytokey.spec.lists import PROTEIN_PREFIX

_SAMPLED_NAMES = 300
_HANDFUL = 5
_FAIR_SHARE = 0.2


class Match(NamedTuple):
    """A marker's feature, or -1, and how it was found or why it was not."""

    feature: int
    how: str


_MISS = Match(-1, "not on the panel")
_PROTEIN_ONLY = Match(-1, "a form of a protein, which RNA does not show")


class Panel:
    """The genes and proteins of a count matrix. Columns that bear the same name make one *feature*.

    Attributes
    ----------
    feature_of_column
        The feature that each column adds to; -1 for controls and other kinds of feature.
    names, is_protein
        Per feature. Names are unique, and those of proteins start with `protein:`.
    """

    def __init__(
        self, written: list[str], kinds: np.ndarray, keys: list[str], names: list[str], index: list[str]
    ) -> None:
        labels = np.array(names, dtype=object)
        for column, original in _repeats(names, keys, kinds):
            labels[column] = original
        for column in np.flatnonzero(kinds == Kind.PROTEIN).tolist():
            labels[column] = PROTEIN_PREFIX + written[column].removeprefix(PROTEIN_PREFIX)
        labels[kinds > Kind.PROTEIN] = None
        codes, unique = pd.factorize(labels)
        self.feature_of_column: np.ndarray = codes.astype(np.int32)
        self.names: np.ndarray = unique
        self.is_protein: np.ndarray = np.zeros(len(unique), dtype=bool)
        self.is_protein[codes[kinds == Kind.PROTEIN]] = True
        self._n_columns = np.bincount(codes[codes >= 0], minlength=len(unique))
        self._ids = {codes[i]: name for i, name in enumerate(written) if name != names[i]} if names != written else {}
        self._replaced_names = [own for own in (index, written) if own != names[: len(own)]]
        self._matches: dict[str, list[Match]] = {}

    @classmethod
    def from_var(cls, var: pd.DataFrame, *, proteins: Sequence[str] = (), gene_column: str | None = None) -> "Panel":
        """The panel of a matrix whose columns are the rows of `var`, followed by `proteins`."""
        written = column_names(var, gene_column)
        keys = keys_of(written)
        kinds = column_kinds(var, keys)
        genes = np.flatnonzero(kinds == Kind.GENE).tolist()
        genomes = var["genome"].astype("string").fillna("").to_numpy()[genes] if "genome" in var else None
        prefix = only_prefix([written[column] for column in genes], genomes)
        names = as_symbols([name.removeprefix(prefix) for name in written] if prefix else written)
        if names is not written:
            keys = keys_of(names)
            kinds = column_kinds(var, keys)
        extra = [str(name).strip() for name in proteins]
        kinds = np.concatenate([kinds, np.full(len(extra), Kind.PROTEIN, dtype=np.int8)])
        return cls(written + extra, kinds, keys + extra, names + extra, [] if gene_column else var.index.tolist())

    @classmethod
    def of_names(cls, names: Iterable[str]) -> "Panel":
        """The panel of these genes, and of the proteins among them that are marked `protein:`."""
        is_protein = {name: name.startswith(PROTEIN_PREFIX) for name in map(str.strip, names) if name}
        genes = pd.DataFrame(index=[name for name in is_protein if not is_protein[name]])
        return cls.from_var(genes, proteins=list(filter(is_protein.get, is_protein)))

    def find(self, names: Iterable[str]) -> np.ndarray:
        """The first feature of each marker, or -1. A marker's answer never depends on the markers beside it."""
        return np.array([self.match(name).feature for name in names], dtype=np.intp)

    def features(self, names: Iterable[str]) -> list[int]:
        """The distinct features that these markers find, in their order."""
        return list(dict.fromkeys(feature for name in names for feature, _ in self.match_all(name) if feature >= 0))

    def match(self, name: str) -> Match:
        """The first feature of one marker, and how it was found."""
        return self.match_all(name)[0]

    def match_all(self, name: str) -> list[Match]:
        """The features of one marker, or its one miss. A name such as CD3 or FCGR3A/B stands for several."""
        if name not in self._matches:
            bare = name.strip()
            is_protein = bare.lower().startswith(PROTEIN_PREFIX)
            tried = self._match_protein(bare[len(PROTEIN_PREFIX) :]) if is_protein else self._match_genes(bare)
            found = {match.feature: self._with_origin(match) for match in tried if match.feature >= 0}
            self._matches[name] = list(found.values()) or tried[:1]
        return self._matches[name]

    def matches(self, names: Iterable[str]) -> pd.DataFrame:
        """A row for each distinct `marker` and each `feature` of it ("" for a miss): `how` it was found, or why not."""
        rows = [
            (name, self.names[feature] if feature >= 0 else "", how)
            for name in dict.fromkeys(names)
            for feature, how in self.match_all(name)
        ]
        return pd.DataFrame(rows, columns=["marker", "feature", "how"], dtype=object)

    def names_for(self, marker: str) -> list[str]:
        """A marker's features or, if it is missing, what to add for it: spelled for the species, where that has it."""
        if found := self.features([marker]):
            return self.names[found].tolist()
        if not self.could_measure(marker) or self.match(marker) != _MISS:
            return []
        genes = [self._in_species(gene) for gene in symbols.meaning_of(marker.strip(), self._search).genes]
        return [gene.symbol for gene in genes if gene] or [marker]

    def require(self, names: Iterable[str], *, what: str) -> None:
        """Refuse markers of which so few are found that a result would rest on accidents. `what` names their list."""
        markers = list(dict.fromkeys(names))
        genes = [name for name in markers if not name.lower().startswith(PROTEIN_PREFIX)]
        n_genes = len(self.names) - int(self.is_protein.sum())
        found = [name for name in markers if self.match(name).feature >= 0]
        if len(found) == len(markers):
            return
        n_genes_found = len(set(found).intersection(genes))
        unreadable = n_genes_found < _FAIR_SHARE * min(len(genes), n_genes) and not self._names_are_known
        expected = sum(map(self.could_measure, markers))
        if found and not unreadable and len(found) >= min(_HANDFUL, _FAIR_SHARE * expected):
            return
        listed = f" ({', '.join(found[:_HANDFUL])}{', ...' if len(found) > _HANDFUL else ''})" if found else ""
        raise DataError(
            f"{what}: {len(found):,} of {len(markers):,} markers are in the data{listed}, which is too few. "
            f"{self._likely_cause(markers, genes)}"
        )

    def require_for_sets(self, names: Iterable[str], *, what: str) -> None:
        """Like `require`, for the genes of gene sets."""
        if len(self.names) and self.is_protein.all():
            raise DataError(f"{what}: gene sets need RNA, and the data holds only antibodies. Leave the gene sets out.")
        self.require(names, what=what)

    @cached_property
    def species(self) -> str:
        """The species, "human" or "mouse", whose symbols the names resemble more."""
        lead = 0
        for name in self._sample:
            human, mouse = (symbols.approved(key_of(name), species) for species in symbols.SPECIES)
            if mouse and (not human or human.symbol != name == mouse.symbol):
                lead -= 1
            elif human and not mouse:
                lead += 1
        return "mouse" if lead < 0 else "human"

    @property
    def _search(self) -> tuple[str, ...]:
        return symbols.SPECIES if self.species == "human" else symbols.SPECIES[::-1]

    @cached_property
    def _sample(self) -> list[str]:
        """Some gene names, chosen without regard to their order."""
        genes = self.names[~self.is_protein].tolist()
        step = 1 + len(genes) // _SAMPLED_NAMES
        return [name for name in genes if not crc32(name.encode(errors="replace")) % step]

    @property
    def _names_are_known(self) -> bool:
        known = sum(bool(symbols.approved(key_of(name), self.species)) for name in self._sample)
        return known >= _FAIR_SHARE * len(self._sample)

    @cached_property
    def _genes(self) -> dict[str, int]:
        """Gene features by key. A key that several share, such as those of the fly's dl and Dl, has -1."""
        features = np.flatnonzero(~self.is_protein).tolist()
        keys = keys_of(self.names[features].tolist())
        index = dict(zip(keys, features, strict=True))
        if len(index) < len(keys):
            index.update({key: -1 for key, feature in zip(keys, features, strict=True) if index[key] != feature})
        return index

    @cached_property
    def _genes_as_written(self) -> dict[str, int]:
        """Gene features by the names that were replaced with symbols. Row numbers would pass for Entrez ids."""
        return {
            str(name): feature
            for names in self._replaced_names
            for name, feature in zip(names, self.feature_of_column.tolist(), strict=False)
            if feature >= 0 and not self.is_protein[feature] and not str(name).isdigit()
        }

    @cached_property
    def _stand_ins(self) -> dict[str, list[Match]]:
        """Features that measure a gene without bearing one of its names, by the gene's key."""
        index: dict[str, list[Match]] = {}
        for probe, genes in symbols.combined_probes().items():
            for gene in genes if probe in self._genes else ():
                how = "combined probe" if len(genes) > 1 else "alias"
                index.setdefault(gene, []).append(Match(self._genes[probe], how))
        for key in [key for key in self._genes if key < "A" or key.startswith(("X", "MAR-", "SEP", "OCT-", "DEC-"))]:
            if key.startswith("X") and key[1:2].isdigit():
                index.setdefault(key[1:], []).append(Match(self._genes[key], "name changed by R"))
            if symbols.symbols_behind_date(key) and len(meant := symbols.meaning_of(key, (self.species,)).genes) == 1:
                index.setdefault(key_of(meant[0].symbol), []).append(Match(self._genes[key], "Excel date"))
        return index

    @cached_property
    def _antibodies(self) -> Antibodies:
        features = np.flatnonzero(self.is_protein).tolist()
        return Antibodies({self.names[i].removeprefix(PROTEIN_PREFIX): i for i in features}, self._genes)

    def _with_origin(self, match: Match) -> Match:
        feature, how = match
        notes = [] if how == "exact" else [how]
        if feature in self._ids:
            notes.append(f"from {self._ids[feature]}")
        if self._n_columns[feature] > 1:
            notes.append(f"sum of {self._n_columns[feature]} columns")
        return Match(feature, ", ".join(notes) or "exact")

    def _match_protein(self, name: str) -> list[Match]:
        """One antibody may have been stained in several cycles, as CD8_1 and CD8_2."""
        features = sorted(self._antibodies.find(name.strip()), key=self.names.__getitem__)
        exact = [self.names[feature] for feature in features] == [PROTEIN_PREFIX + name]
        found = [Match(feature, "exact" if exact else "antibody name") for feature in features]
        is_repeated = len({re.sub(r"[-_. ]\d+$", "", self.names[feature]) for feature in features}) == 1
        return found if is_repeated else [self._only(found)]

    def _match_genes(self, name: str) -> list[Match]:
        key = key_of(name)
        if key in self._genes and len(symbols.symbols_behind_date(key)) < 2:
            return [self._by_spelling(name)]
        how, genes = symbols.meaning_of(name, self._search)
        if parts := symbols.combined_probes().get(key) if not genes else None:
            on_panel = [self._genes[part] for part in parts if part in self._genes]
            alike = [match.feature for match in self._stand_ins.get(parts[0], [])]
            return [Match(feature, "part of a combined probe") for feature in on_panel or alike] or [_MISS]
        if len(genes) > 1 and how != COMMON_NAME:
            return [Match(-1, f"ambiguous: {' or '.join(gene.symbol for gene in genes)}")]
        if how in ("", COMMON_NAME) and name in self._genes_as_written:
            return [Match(self._genes_as_written[name], "exact")]
        if not genes:
            return [_PROTEIN_ONLY if how == COMMON_NAME else self._only(self._stand_ins.get(key, []))]
        return [self._match_meaning(gene, how) for gene in genes]

    def _in_species(self, gene: ApprovedGene) -> ApprovedGene | None:
        return gene if gene.species == self.species else symbols.counterpart(gene)

    def _match_meaning(self, meant: ApprovedGene, how: str) -> Match:
        gene = self._in_species(meant)
        if gene is None:
            return Match(-1, f"no single {self.species} orthologue")
        feature, way = self._locate(gene)
        steps = [how, "orthologue" if gene is not meant else "", way]
        steps = [step for step in dict.fromkeys(steps) if step not in ("", "symbol")]
        return Match(feature, ", ".join(steps) if feature >= 0 else way)

    def _by_spelling(self, name: str) -> Match:
        feature = self._genes[key_of(name)]
        if feature >= 0:
            return Match(feature, "exact" if self.names[feature] == name else "spelling")
        exact = np.flatnonzero(self.names == name)
        return Match(int(exact[0]), "exact") if len(exact) else Match(-1, "ambiguous: spelled in several ways")

    def _locate(self, gene: ApprovedGene) -> Match:
        key = key_of(gene.symbol)
        if key in self._genes:
            feature, how = self._by_spelling(gene.symbol)
            return Match(feature, "" if feature >= 0 else how)
        if key in self._stand_ins:
            return self._only(self._stand_ins[key])
        older = [
            Match(self._genes[other], meaning.how)
            for other in gene.other_keys
            if self._genes.get(other, -1) >= 0 and other not in symbols.combined_probes()
            if gene in (meaning := symbols.meaning_of(other, (gene.species,))).genes
        ]
        return self._only([match for match in older if match.how == "previous symbol"] or older)

    def _only(self, candidates: list[Match]) -> Match:
        if len(candidates) > 1:
            return Match(-1, f"ambiguous: {' or '.join(sorted(self.names[match.feature] for match in candidates))}")
        return candidates[0] if candidates else _MISS

    def could_measure(self, name: str) -> bool:
        if name.lower().startswith(PROTEIN_PREFIX):
            return bool(self.is_protein.any())
        return bool(self._genes) and not self.match(name).how.startswith("no single")

    def _likely_cause(self, markers: list[str], genes: list[str]) -> str:
        if not len(self.names):
            return "The data has no genes or proteins, only controls or other kinds of feature."
        if not self._genes:
            example = self.names[0]
            return f"The data holds only proteins. Use a list that names those that it has, such as {example!r}."
        if not genes:
            return (
                f'{markers[0]!r} and the others are proteins. Give the data a table of them in obsm["protein"]. '
                'If all its columns are antibodies, say so with proteins="X" (--proteins X).'
            )
        if self._names_are_known:
            return (
                f"The data's {len(self._genes):,} genes do not cover this list. "
                "Choose a list for this tissue and panel, or use the data from before genes were filtered."
            )
        example = min(self._sample or self.names.tolist())
        if example.isdigit():
            look = "are numbers (row numbers or Entrez ids)"
        elif example.upper().startswith("ENS"):
            look = "are Ensembl ids, but not those of human or mouse genes"
        elif len(example) >= 12 and sum(map(example.count, "ACGT")) >= 12:
            return f"The data's gene names, such as {example!r}, look like cell barcodes. Transpose the matrix."
        else:
            look = "are not human or mouse symbols"
        return (
            f"The data's gene names, such as {example!r}, {look}. "
            'Put symbols in var_names, or in var["gene_symbols"] beside ids, or write the markers with the same names.'
        )


def features_by_marker(matches: pd.DataFrame) -> dict[str, list[str]]:
    """In a table of `Panel.matches`, the names of the features of each marker that was found."""
    found: dict[str, list[str]] = {}
    for marker, feature in zip(matches["marker"], matches["feature"], strict=True):
        if feature:
            found.setdefault(marker, []).append(feature)
    return found


def foreign_markers(matches: pd.DataFrame) -> set[str]:
    """In a table of `Panel.matches`, the markers that a list for two species has for the other one."""
    return set(matches["marker"][matches["how"].str.startswith("no single")])


def _repeats(names: list[str], keys: list[str], kinds: np.ndarray) -> Iterable[tuple[int, str]]:
    """The columns that scanpy or R renamed to be unique (TBCE-1, TBCE.1), each with its original name."""
    column_of = dict(zip(names, range(len(names)), strict=True))
    for first in [name for name in names if name.endswith(("-1", ".1")) and name[:-2] in column_of]:
        original, number = first[:-2], 1
        while (column := column_of.get(f"{first[:-1]}{number}")) is not None:
            is_own_gene = symbols.meaning_of(keys[column]).how in ("symbol", "previous symbol")
            if is_own_gene or kinds[column] != Kind.GENE or kinds[column_of[original]] != Kind.GENE:
                break
            yield column, original
            number += 1

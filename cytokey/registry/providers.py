"""Public gene sets that are not ours to ship. They are fetched on request, under their source's terms."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cytokey.registry.downloads import RegistryError, download, sha256
from cytokey.registry.resolve import warn_of
from cytokey.registry.storage import Wanted
from cytokey.spec.base import Document

_MSIGDB_SITE = "https://data.broadinstitute.org/gsea-msigdb/msigdb/release"
_MSIGDB_RELEASE = "2024.1"
_MSIGDB_TERMS = (
    "MSigDB is the Broad Institute's. Most collections are under CC BY 4.0, which asks for credit. Some sets, "
    "among them KEGG's, carry further restrictions. The terms that bind you are at "
    "https://www.gsea-msigdb.org/gsea/msigdb_license_terms.jsp"
)
_PANGLAODB_SITE = "https://panglaodb.se/markers"
_PANGLAODB_RELEASE = "2020.3.27"
_PANGLAODB_TERMS = (
    "PanglaoDB states no licence for its markers, so do not assume a right to pass them on. Cite it if you use "
    "them, and see https://panglaodb.se for its current terms."
)


@dataclass(frozen=True)
class Offer:
    """One file of a provider."""

    name: str
    version: str
    species: str
    site: str
    path: str
    terms: str
    organ: str | None = None

    def download(self, mirror: str | None) -> Document:
        """The file as gene sets, with its terms and its origin written in. `mirror` takes the place of the site."""
        from cytokey.importers import import_file

        url = f"{(mirror or self.site).rstrip('/')}/{self.path}"
        content = download(url)
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, Path(self.path).name)
            file.write_bytes(content)
            imported = import_file(file, name=self.name, kind="gene_sets", species=self.species, organs=self.organ)
        warn_of(f"{self.name}: {note}" for note in imported.notes)
        description = f"From {self.site}/{self.path} (SHA-256 {sha256(content)})."
        return imported.document.model_copy(
            update={"version": self.version, "license": self.terms, "description": description}
        )


def is_reserved(name: str) -> bool:
    """Whether a name belongs to a provider, so that no registry may take it."""
    return name.partition("-")[0] in ("msigdb", "panglaodb")


def offer(wanted: Wanted) -> Offer:
    """The file that a reserved name stands for."""
    found = re.fullmatch(r"panglaodb(?:-(mouse|human))?(?:-([a-z-]+))?", wanted.name)
    if found and wanted.accepts(_PANGLAODB_RELEASE):
        species, organ = found[1] or "human", found[2] and found[2].replace("-", " ")
        file = "PanglaoDB_markers_27_Mar_2020.tsv.gz"
        return Offer(wanted.name, _PANGLAODB_RELEASE, species, _PANGLAODB_SITE, file, _PANGLAODB_TERMS, organ)
    version = wanted.version or _MSIGDB_RELEASE
    found = re.fullmatch(r"msigdb-((?:h|mh|[cm]\d+)(?:\.\w+)+)", wanted.name)
    if found and re.fullmatch(r"20\d\d\.\d+", version):
        species, suffix = ("mouse", "Mm") if found[1].startswith("m") else ("human", "Hs")
        file = f"{version}.{suffix}/{found[1]}.v{version}.{suffix}.symbols.gmt"
        return Offer(wanted.name, version, species, _MSIGDB_SITE, file, _MSIGDB_TERMS)
    raise RegistryError(
        f"{wanted} is not known. Fetch panglaodb, panglaodb-mouse-lungs, or an MSigDB collection such as msigdb-h.all, "
        f"msigdb-mh.all (mouse) or msigdb-c2.cp.reactome@{_MSIGDB_RELEASE}."
    )

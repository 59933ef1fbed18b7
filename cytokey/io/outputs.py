"""The output folders of Cell Ranger, Space Ranger and STARsolo, which hold the same sample in several matrices."""

import re
from pathlib import Path
from typing import NamedTuple

from cytokey.io.file_names import sample_words, words_of

# Folders that a pipeline makes, as against those that are named after a sample.
_PIPELINE_FOLDER = re.compile(
    r"outs|per_sample_outs|multi|count|(segmented|binned)_outputs|square_\d+um|Gene(Full\w*)?|filtered|raw"
    r"|(sample_)?((filtered|raw)_)?((feature|gene)_(bc|cell)|cell_feature)_matri\w+",
    re.IGNORECASE,
)
_SOLO = "Solo.out"
_BY_PRODUCT = re.compile(r"(^|/)(SJ|Velocyto)/|(spliced|ambiguous|(UniqueAndMult|umiDedup)-[^/]*)\.mtx(\.gz)?$")
_MATRIX_FOLDER = re.compile(r"(.*_(bc|cell)_matri(x|ces))", re.IGNORECASE)
_STAGES = {"filtered": 0, "raw": 2, "unfiltered": 2}
_FILTERED, _UNSTATED, _RAW = range(3)


class _Matrix(NamedTuple):
    """A file of counts, by what its path below the searched folder says."""

    file: Path
    sample: tuple[str, ...]
    is_binned: bool
    stage: int
    is_pooled: bool

    @classmethod
    def of(cls, file: Path, folder: Path) -> "_Matrix":
        parts = file.relative_to(folder).parts
        stages = [_STAGES[word] for part in parts for word in words_of(part) if word in _STAGES]
        if "sample_feature_bc_matrix" in "/".join(parts):  # Cell Ranger 6 leaves out the word.
            stages.append(_FILTERED)
        named = (sample_words(part.removesuffix(_SOLO)) for part in parts if not _PIPELINE_FOLDER.fullmatch(part))
        sample = ("_".join(word for word in words if word not in _STAGES) for words in named)
        return cls(
            file,
            tuple(filter(None, sample)),
            is_binned="binned_outputs" in parts,
            stage=stages[-1] if stages else _UNSTATED,
            is_pooled="per_sample_outs" not in parts,
        )

    def replaces(self, other: "_Matrix") -> bool:
        """Whether this holds the other's cells in a better form."""
        if (self.is_binned, self.stage, self.is_pooled) >= (other.is_binned, other.stage, other.is_pooled):
            return False
        # The raw matrix of a pool lies above its samples, and that of a genome below its sample.
        is_nested = all(own == others for own, others in zip(self.sample, other.sample, strict=False))
        return self.sample == other.sample or (is_nested and self.stage == _FILTERED)


def is_pipeline_folder(folder: Path) -> bool:
    """Whether a pipeline made this folder on the way to its counts, so that a search must not stop short of it."""
    return bool(_PIPELINE_FOLDER.fullmatch(folder.name)) or folder.name.endswith(_SOLO)


def is_second_choice(file: Path, folder: Path) -> bool:
    """Whether the folders beside this matrix may hold a better one."""
    return _Matrix.of(file, folder).stage == _RAW or (folder / "per_sample_outs").is_dir()


def best_matrices(files: list[Path], folder: Path) -> list[Path]:
    """Of each sample in `folder`, the matrix of cells rather than bins, and filtered rather than raw."""
    files = [file for file in files if not _BY_PRODUCT.search(file.relative_to(folder).as_posix())] or files
    matrices = [_Matrix.of(file, folder) for file in files]
    best = [matrix.file for matrix in matrices if not any(other.replaces(matrix) for other in matrices)]
    # The same counts may be there twice: packed and unpacked, or as h5 and as mtx.
    in_h5 = {_stem(file, folder) for file in best if file.suffix.lower() == ".h5"}
    once = (file for file in best if file.suffix.lower() == ".h5" or _stem(file, folder) not in in_h5)
    return sorted({str(file).removesuffix(".gz"): file for file in sorted(once, reverse=True)}.values())


def _stem(file: Path, folder: Path) -> str:
    path = file.relative_to(folder).as_posix()
    return match[1] if (match := _MATRIX_FOLDER.match(path)) else path

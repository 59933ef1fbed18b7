"""Draw docs/images/overview.png, the README's picture, from the simulated tissue."""

from pathlib import Path

from matplotlib import pyplot as plt

import cytokey as ck

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "overview.png"


def main() -> None:
    adata = ck.simulate(5000)
    ck.run(adata, "tissue")
    ck.run(adata, "hallmark")
    figure, (tree, types, mode) = plt.subplots(
        1, 3, figsize=(12.4, 3.6), width_ratios=[1.4, 1, 1], layout="constrained"
    )
    figure.draw_without_rendering()  # The tree fits itself to the width that its axes have.
    ck.pl.hierarchy(adata, ax=tree)
    ck.pl.spatial(adata, ax=types).get_legend().remove()
    ck.pl.spatial(adata, "HALLMARK_INTERFERON_ALPHA_RESPONSE_mode1", ax=mode)
    for ax, title in {
        tree: "Cell types of a simulated tissue",
        types: "Their places",
        mode: "A mode of the interferon response",
    }.items():
        ax.set_title(title, loc="left", fontsize=10)
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=130)


if __name__ == "__main__":
    main()

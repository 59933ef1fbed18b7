"""Run the tutorials' own code, and put the figures that it saves in docs/images.

Usage: python -m scripts.make_tutorial_pictures
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

import matplotlib

from scripts.examples import STAND_INS, run_examples

DOCS = Path(__file__).resolve().parents[1] / "docs"


def main() -> None:
    matplotlib.rcParams["savefig.dpi"] = 110
    for page, stand_in in STAND_INS.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            stand_in()
            run_examples(DOCS / page, run_bash=lambda script, place: None)
            for picture in Path().glob("*.png"):
                shutil.copyfile(picture, DOCS / "images" / picture.name)


if __name__ == "__main__":
    main()

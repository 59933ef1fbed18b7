"""Runs the examples in README.md and docs/*.md, as scripts/examples.py describes."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
from functools import partial
from pathlib import Path

import pytest

from scripts.examples import STAND_INS, run_examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

SHELL_SYNTAX = re.compile(r"[|&;<>$`*?~(){}\[\]]")


def plain_commands(script):
    """The arguments of each line, if the script is nothing but `cytokey` commands that need no shell."""
    try:
        commands = [words for line in script.replace("\\\n", " ").splitlines() if (words := shlex.split(line, True))]
    except ValueError:
        return None
    is_plain = all(words[0] == "cytokey" and not SHELL_SYNTAX.search("".join(words)) for words in commands)
    return [words[1:] for words in commands] if is_plain else None


def run_bash(script, place, cli):
    # A process for each command would spend most of its time on imports.
    if (commands := plain_commands(script)) is not None:
        for arguments in commands:
            done = cli(*arguments)
            assert done.status == 0, f"{place}: cytokey {shlex.join(arguments)}\n{done.out}{done.err}"
        return
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, f"{place}:\n{script}\n{done.stdout}{done.stderr}"


@pytest.fixture
def run_page(request, tmp_path, monkeypatch, cli):
    def run(page):
        if page.name in STAND_INS:
            request.getfixturevalue("shared")
            STAND_INS[page.name]()
        run_examples(page, partial(run_bash, cli=cli))

    (tmp_path / "scratch").mkdir()
    monkeypatch.chdir(tmp_path / "scratch")
    monkeypatch.setenv("MPLBACKEND", "agg")
    yield run
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, run_page):
    run_page(page)


def page_of(folder, *parts):
    (folder / "page.md").write_text("\n\n".join(parts) + "\n")
    return folder / "page.md"


def test_blocks_share_a_folder_and_a_namespace(tmp_path, run_page):
    page = page_of(
        tmp_path,
        '```text title="in/word.txt"\nhello\n```',
        "```bash\ncytokey --version  # plain\n```",
        "```bash\ntr a-z A-Z < in/word.txt > loud.txt\n```",
        "1. In a list:\n   ```python\n   from pathlib import Path\n   word = Path('loud.txt').read_text()\n   ```",
        "<!-- not run: it fails -->\n```python\n1 / 0\n```",
        "```text\n1 / 0\n```",
        "```python\nPath('end.txt').write_text(word * 2)\n```",
    )
    run_page(page)
    assert Path("end.txt").read_text() == "HELLO\nHELLO\n"


@pytest.mark.parametrize(
    ("block", "error", "message"),
    [
        ("```python\n1 / 0\n```", ZeroDivisionError, "division"),
        ("```bash\ncytokey --version\ncytokey no-such-command\n```", AssertionError, "page.md:4: cytokey no-such"),
        ("```bash\nfalse | cat\ntrue\n```", AssertionError, "page.md:4:"),
    ],
)
def test_a_broken_example_fails(tmp_path, run_page, block, error, message):
    with pytest.raises(error, match=message):
        run_page(page_of(tmp_path, "# Title", block))

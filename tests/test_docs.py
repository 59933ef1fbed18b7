"""Runs the examples in README.md and docs/*.md.

A page's `python` and `bash` blocks run in order, in one scratch folder and one Python namespace. A block whose fence
has `title="name"` is first written to that file. A block after the line `<!-- not run: reason -->` is skipped.
"""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

FENCED = re.compile(
    r"^(?P<skip> *<!-- not run: [^\n]+ -->\s*\n)?"
    r" *(?P<fence>`{3,})(?P<language>[\w-]*)(?P<options>[^`\n]*)\n(?P<code>.*?)^ *(?P=fence) *$",
    re.MULTILINE | re.DOTALL,
)
SHELL_SYNTAX = re.compile(r"[|&;<>$`*?~(){}\[\]]")


@dataclass
class Block:
    line: int
    language: str
    title: str | None
    code: str


def blocks(text):
    for found in FENCED.finditer(text):
        title = re.search(r'title="([^"]+)"', found["options"])
        if not found["skip"] and (title or found["language"] in ("python", "bash")):
            line = text.count("\n", 0, found.start("code")) + 1
            yield Block(line, found["language"], title and title[1], dedent(found["code"]))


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
        examples = list(blocks(page.read_text(encoding="utf-8")))
        if any("../shared" in block.code for block in examples):
            (tmp_path / "shared").symlink_to(request.getfixturevalue("shared"))
        namespace = {"__name__": "__main__"}
        for block in examples:
            if block.title:
                Path(block.title).parent.mkdir(parents=True, exist_ok=True)
                Path(block.title).write_text(block.code, encoding="utf-8")
            if block.language == "python":
                # The padding makes a traceback point at the page's own line.
                exec(compile("\n" * (block.line - 1) + block.code, page, "exec"), namespace)
            elif block.language == "bash":
                run_bash(block.code, f"{page.name}:{block.line}", cli)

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

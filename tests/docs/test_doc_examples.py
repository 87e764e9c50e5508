"""The examples in the docs run: `console` blocks as shell commands, and `python` blocks as one
script per page. Each page gets an empty folder with the demo's files in it."""

import os
import re
import subprocess
import sys

import pytest

PAGES = [
    "README.md",
    "docs/cli.md",
    "docs/python.md",
    "docs/from-litert.md",
    "docs/partitioning.md",
    "docs/walkthrough.md",
]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES)
def test_examples(root, build, tmp_path, page):
    text = (root / page).read_text()
    (tmp_path / "demo").symlink_to(root / "demo")
    (tmp_path / "build").symlink_to(build)
    lines = "".join(blocks(text, "console")).replace("\\\n", "").splitlines()
    commands = "\n".join(line[2:] for line in lines if line.startswith("$ "))
    script = "\n".join(blocks(text, "python"))
    assert commands or script
    environment = os.environ | {"PATH": f"{build}:{os.environ['PATH']}"}
    for command in (["bash", "-ec", commands], [sys.executable, "-c", script]):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


def test_the_page_of_the_command_has_every_option(root, triga):
    page = (root / "docs" / "cli.md").read_text()
    commands = re.findall(r"^  ([a-z]+) ", triga("--help").stdout, re.MULTILINE)
    assert "run" in commands
    helps = "".join(triga(command, "--help").stdout for command in commands)
    assert {flag for flag in re.findall(r"--[a-z-]+", helps) if flag not in page} == set()


def test_links_lead_somewhere(root):
    for page in [*root.glob("*.md"), *root.glob("docs/*.md"), *root.glob("*/README.md")]:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"

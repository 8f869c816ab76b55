"""Holds the docs against the code: their examples, links, commands and defaults."""

import ast
import asyncio
import inspect
import re
import shutil
import textwrap
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from lenscheck.cli import app
from lenscheck.providers.catalog import ModelEntry
from lenscheck.settings import Section, Settings, load_settings

ROOT = Path(__file__).parent.parent
PAGES = ["README.md", "docs/experiments.md"]
EXAMPLE = re.compile(r"^ *```python\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
EVERY_PAGE = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "e*/README.md")
    for path in ROOT.glob(pattern)
)


@pytest.mark.parametrize("page", PAGES)
def test_python_examples_run(page, bedrock, tmp_path, monkeypatch):
    """In order, in one namespace, beside a copy of examples/."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text = (ROOT / page).read_text("utf-8")
    examples = list(EXAMPLE.finditer(text))
    assert examples
    names = {"__name__": "__main__"}
    for example in examples:
        # Blank lines first, so that a traceback gives the page's own line numbers.
        source = "\n" * text.count("\n", 0, example.start(1)) + textwrap.dedent(example[1])
        awaited = eval(compile(source, ROOT / page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(awaited):
            asyncio.run(awaited)
        for name in [name for name in names if name.startswith("test_")]:
            names.pop(name)()


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)


def links(path):
    """Each link inside the repository, as a path and an anchor."""
    for target, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose(path)):
        yield (path.parent / target if target else path).resolve(), anchor


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", EVERY_PAGE)
def test_links_resolve(page):
    for target, anchor in links(ROOT / page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_readme_links_to_every_page():
    assert set((ROOT.resolve() / "docs").glob("*.md")) <= {target for target, _ in links(ROOT / "README.md")}


def test_commands_and_options_in_the_docs_exist():
    text = "\n".join((ROOT / page).read_text("utf-8") for page in EVERY_PAGE)
    code = "\n".join(found for _, found in re.findall(r"(```|`)(.*?)\1", text, re.DOTALL))
    written = re.findall(r"^(?:\$ )?lenscheck ((?:local )?[a-z]+)([^#\n]*)", code, re.MULTILINE)
    assert len(written) > 40
    for name, rest in written:
        command = get_command(app)
        for word in name.split():
            command = command.commands[word]
        assert set(re.findall(r"--[a-z-]+", rest)) <= {flag for option in command.params for flag in option.opts}, name


def settings_blocks():
    return re.findall(r"```toml\n(.*?)```", (ROOT / "docs/settings.md").read_text("utf-8"), re.DOTALL)


def loaded(text, folder):
    (folder / "lenscheck.toml").write_text(text, "utf-8")
    return load_settings(folder / "lenscheck.toml")


def without_examples(block):
    """A marked line goes, and a marked heading takes its table with it."""
    return re.sub(r"^\[.*# an example.*\n(.+\n)*|^.*# an example.*\n", "", block, flags=re.MULTILINE)


def test_settings_shown_load_and_are_the_defaults_unless_marked_as_examples(tmp_path):
    general, models = settings_blocks()
    assert loaded(general, tmp_path) != Settings()
    assert loaded(without_examples(general), tmp_path) == Settings()
    assert all(entry != ModelEntry() for entry in loaded(models, tmp_path).models.values())
    assert list(loaded(without_examples(models), tmp_path).models.values()) == [ModelEntry()] * 2


def test_every_setting_is_shown():
    shown = tomllib.loads("".join(settings_blocks()))
    assert shown.keys() == Settings.model_fields.keys()
    assert {key for entry in shown["models"].values() for key in entry} == ModelEntry.model_fields.keys()
    for name, section in Settings():
        if isinstance(section, Section):
            assert shown[name].keys() == type(section).model_fields.keys()

"""MkDocs hooks that give the site a page for each public name and each example script."""

import ast
import re
from collections import defaultdict
from pathlib import Path

from griffe import Extension
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))
# A package that is not named here gets a section under its own name.
SECTIONS = {
    "costs": "Acquisition",
    "demo": "Acquisition",
    "estimators": "Learning",
    "explain": "Explanations",
    "inference": "Graphs",
    "io": "Files",
    "loading": "Files",
    "tables": "Acquisition",
}


def public_names():
    """Map each section's title to its names, and each of those to the path that it is imported from."""
    sections = defaultdict(dict)
    for node in ast.parse((ROOT / "pgfs" / "__init__.pyi").read_text(encoding="utf-8")).body:
        if isinstance(node, ast.ImportFrom):
            package = node.module.partition(".")[0]
            section = sections[SECTIONS.get(package, package.capitalize())]
            section.update({alias.name: f"pgfs.{node.module}.{alias.name}" for alias in node.names})
    return {title: dict(sorted(sections[title].items())) for title in sorted(sections)}


def page_of(name):
    # `Questionnaire` and `questionnaire` must not share a file where letter case is ignored.
    return f"reference/{'functions' if name.islower() else 'classes'}/{name}.md"


def on_config(config):
    reference = [
        {title: [{name: page_of(name)} for name in names]} for title, names in public_names().items()
    ]
    config.nav += [
        {"Examples": [f"examples/{script.stem}.md" for script in EXAMPLES]},
        {"Reference": ["reference.md", *reference]},
    ]


def on_files(files, config):
    for names in public_names().values():
        for name, path in names.items():
            files.append(File.generated(config, page_of(name), content=f"::: {path}\n"))
    for script in EXAMPLES:
        content = f"# {script.name}\n\n```python\n{script.read_text(encoding='utf-8')}```\n"
        files.append(File.generated(config, f"examples/{script.stem}.md", content=content))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "reference.md":
        for title, names in public_names().items():
            markdown += f"\n\n## {title}\n\n" + ", ".join(f"[`{name}`]({page_of(name)})" for name in names)
    # In the repository the examples are beside docs/, and on the site they are inside it.
    return re.sub(r"\.\./(examples/\w+)\.py\)", r"\1.md)", markdown)


class TypesAsWritten(Extension):
    """Griffe reads a parameter's type as code, and takes the first of some choices for its default."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?m)^(\w[\w, ]* : )\{(.+?)\}", r"\1one of \2", obj.docstring.value)
            obj.docstring.value = obj.docstring.value.replace("path-like", "PathLike")

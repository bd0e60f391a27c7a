"""The manual as a site with search: ./dev sphinx-build -W docs build/site"""

import re

project = html_title = "kibitz"
extensions = ["myst_parser"]
root_doc = "README"
html_theme = "furo"
html_copy_source = html_show_copyright = False
myst_heading_anchors = 3
nitpicky = True

_CAPTIONED = "```{{code-block}} {}\n:caption: {}\n"


def _add_contents(app, name, source):
    """The two tables of contents are plain lists of links, so that they also read well on GitHub.

    A page that neither of them lists gets a warning.
    """
    if name.endswith("README"):
        pages = dict.fromkeys(re.findall(r"^[|\d-].*?\]\(([\w/-]+)\.md\)", source[0], re.MULTILINE))
        source[0] += "\n```{toctree}\n:hidden:\n\n" + "\n".join(pages) + "\n```\n"


def _name_files(app, name, source):
    """Shows the name in a block's `title="..."` above it."""
    source[0] = re.sub(
        r'^```(\w+) (?:title|append)="(.+)"$',
        lambda block: (
            f"```{{code-block}} {block[1].replace('csv', 'text')}\n:caption: {block[2]}\n"
        ),
        source[0],
        flags=re.MULTILINE,
    )


def _write_front_page(app, error):
    if not error:
        (app.outdir / "index.html").write_bytes((app.outdir / "README.html").read_bytes())


def setup(app):
    app.connect("source-read", _add_contents)
    app.connect("source-read", _name_files)
    app.connect("build-finished", _write_front_page)

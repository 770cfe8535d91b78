"""MkDocs hooks that make the site's pictures and notebook pages, by running their code."""

import base64
import contextlib
import io
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

# The editable install puts the repository on the path.
from tests.notebooks import NOTEBOOKS, with_outputs
from tests.pages import run_blocks

PICTURE = re.compile(r"\n\n<!-- (picture|page): (.+?) -->")


def on_files(files, config):
    def publish(uri, content):
        files.append(File.generated(config, uri, content=content))

    plt.switch_backend("agg")
    for file in files.documentation_pages():
        if PICTURE.search(file.content_string):
            file.content_string = illustrated(file, publish)
    for path in NOTEBOOKS:
        publish(f"notebooks/{path.stem}.md", "\n\n".join(notebook_parts(path, publish)))
        publish(f"notebooks/{path.name}", path.read_bytes())


def on_page_markdown(markdown, **_):
    # GitHub needs a bar escaped in a table's code, where MkDocs would show the backslash.
    return re.sub(r"`[^`\n]+`", lambda code: code[0].replace("\\|", "|"), markdown)


def on_page_content(html, **_):
    return html.replace("&lt;BLANKLINE&gt;", "")  # doctest's word for an empty line


def illustrated(file, publish):
    """A page's text, with each marked figure, or file of the viewer, from the block above its mark."""
    text, uri, images = file.content_string, Path(file.src_uri), {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for block in run_blocks(Path(file.abs_src_path)):
            if (mark := PICTURE.match(text, block.end())) and mark[1] == "page":
                images[block.end()] = mark[2]
                publish(f"{file.url}{mark[2]}", Path(mark[2]).read_bytes())
            elif mark and plt.get_fignums():
                images[block.end()] = name = f"{uri.stem}-{len(images) + 1}.png"
                picture = io.BytesIO()
                plt.savefig(picture, dpi=200, bbox_inches="tight")
                publish(uri.with_name(name).as_posix(), picture.getvalue())
            plt.close("all")

    def image(mark):
        if mark.start() not in images:
            raise PluginError(f"{uri}: no block just above the picture '{mark[2]}' draws a figure.")
        if mark[1] == "page":
            return f'\n\n<iframe class="viewer" title="The viewer" src="{mark[2]}"></iframe>'
        return f"\n\n![{mark[2]}]({images[mark.start()]}){{ .drawn }}"

    return PICTURE.sub(image, text)


def notebook_parts(path, publish):
    """The cells and their outputs, as Markdown."""
    for number, cell in enumerate(with_outputs(path).cells):
        yield cell.source if cell.cell_type == "markdown" else f"```python\n{cell.source}\n```"
        if number == 0:
            yield f"[Download this notebook]({path.name}){{ download }}, which is `examples/{path.name}`."
        for place, output in enumerate(cell.get("outputs", [])):
            data = output.get("data") or {"text/plain": output.text}
            if "image/png" in data:
                name = f"{path.stem}-{number}-{place}.png"
                publish(f"notebooks/{name}", base64.b64decode(data["image/png"]))
                yield f"![The plot that the cell above draws]({name})"
            elif 'class="neml2' in data.get("text/html", ""):
                # A shadow root keeps the theme's styles for tables and sections out of ours.
                shadow = f'<template shadowrootmode="open">{data["text/html"]}</template>'
                yield f'<div class="output" data-search-exclude>{shadow}</div>'
            else:
                yield f"```{{.text .output .no-copy}}\n{data['text/plain'].rstrip()}\n```"

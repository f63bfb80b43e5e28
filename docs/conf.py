"""The site's settings. `make docs` builds it into build/site, and needs no network."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import cosim
from scripts.manual import gallery

project = "swipt-cosim"
release = cosim.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "scripts.manual.extension",
    "sphinx.ext.autodoc",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",
    "sphinx_copybutton",
    "sphinx_gallery.gen_gallery",
]
default_role = "literal"
smartquotes_action = "q"  # Two hyphens begin an option, and are no dash.
exclude_patterns = ["generated/gallery/*.ipynb"]

myst_enable_extensions = ["dollarmath"]
myst_dmath_allow_space = myst_dmath_allow_digits = False
myst_fence_as_directive = ["math"]
myst_heading_anchors = 3

autodoc_typehints = "none"
numpydoc_show_class_members = False
python_maximum_signature_line_length = 400
toc_object_entries_show_parents = "hide"
copybutton_prompt_text = r">>> |\.\.\. "
copybutton_prompt_is_regexp = True

sphinx_gallery_conf = {
    "examples_dirs": gallery.working_copy(),
    "gallery_dirs": "generated/gallery",
    "filename_pattern": gallery.runnable(),
    "within_subsection_order": "scripts.manual.gallery.position",
    "abort_on_example_error": True,
    "image_srcset": ["2x"],
    "thumbnail_size": (600, 380),
    "capture_repr": (),
    "remove_config_comments": True,
    "write_computation_times": False,
    "min_reported_time": 3600,
    "show_signature": False,
}

html_theme = "pydata_sphinx_theme"
html_title = project
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = html_show_sourcelink = html_copy_source = False
html_sidebars = {"index": [], "tutorial": []}
html_theme_options = {
    "header_links_before_dropdown": 8,
    "navbar_align": "left",
    "secondary_sidebar_items": ["page-toc", "sg_download_links"],
    "footer_start": [],
    "footer_end": [],
}


def setup(app):
    from pygments.lexers.special import TextLexer

    app.add_lexer("csv", TextLexer)
    app.add_lexer("spice", TextLexer)  # Pygments' `spice` is another language of that name.

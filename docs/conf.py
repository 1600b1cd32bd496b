"""Sphinx's settings. Build with `make docs`, which runs build.py."""

import os

import tedd

project = "tedd"
release = tedd.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx_gallery.gen_gallery"]
smartquotes = False
default_role = "code"
myst_heading_anchors = 3
add_module_names = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"tedd {release}"
html_static_path = ["static"]
html_css_files = ["wide.css"]
html_show_copyright = False
html_show_sourcelink = False

sphinx_gallery_conf = {
    "examples_dirs": "../gallery",
    "gallery_dirs": "tutorials",
    "image_scrapers": ("tedd",),
    # build.py says which tutorials this environment's TVM can run.
    "filename_pattern": rf"[\\/]\d+_{os.environ.get('TEDD_TUTORIALS', 'tvm')}_\w+\.py$",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "remove_config_comments": True,
    "reset_modules": (),  # The default imports Matplotlib.
    "download_all_examples": False,
    "write_computation_times": False,
    "show_signature": False,
}

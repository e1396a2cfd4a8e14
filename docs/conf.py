"""The manual as a site: `make docs` writes it to build/site."""

from klucb import __version__

project, release = "klucb", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "code"
myst_heading_anchors = 3
autodoc_default_options = {"members": True, "inherited-members": "tuple,dict"}
autodoc_member_order = "groupwise"
autodoc_typehints = "none"
napoleon_use_ivar = True
html_theme, html_title = "furo", f"klucb {release}"
html_show_copyright = html_show_sphinx = False

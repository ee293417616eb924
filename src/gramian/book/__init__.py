"""An interactive book of the mathematics of machine learning, whose figures run gramian.

contents    finds the parts and modules in parts/
drawing     the controls and panels that figures are made of
prose       Markdown and LaTeX to HTML; pages puts that in templates/
server      serves pages and frames; rehearsal keeps the compiler out of its way
site        writes the same pages as static files
"""

from gramian.book.server import serve
from gramian.book.site import export

__all__ = ["export", "serve"]

"""A finished page among others: in a notebook's cell, or on a site with an index."""

import html
from urllib.parse import quote

_INDEX_SLOT = "<!-- index -->"
_UNTRUSTED = "Trust this notebook to see the page. This is its text form."


def frame(page: str) -> str:
    """`page` as an iframe that can reach neither the notebook around it nor another frame.

    From a notebook that is not trusted, Jupyter removes the frame, and also the style that hides
    the page's text form.
    """
    text = page[page.index("<pre>", page.index("<noscript>")) : page.index("</noscript>")]
    return (
        '<iframe title="tedd" sandbox="allow-scripts allow-downloads" style="box-sizing: '
        'border-box; width: 100%; height: 640px; border: 1px solid #8884; border-radius: 6px" '
        f'srcdoc="{html.escape(page)}"></iframe>'
        "<style>.tedd-untrusted { display: none }</style>"
        f'<div class="tedd-untrusted"><p>{_UNTRUSTED}</p>{text}</div>'
    )


def with_index_link(page: str, index: str) -> str:
    """`index` is a path relative to the page. No name can pass for the slot: names are escaped."""
    return page.replace(_INDEX_SLOT, f'<a id="index" href="{quote(index)}">‹ Index</a>', 1)

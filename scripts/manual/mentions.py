"""Make a link of each name, key and command that stands in backticks.

The sources so need no markup of Sphinx's, and read as well on a git host and in `help()`.
"""

import re

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.nodes import make_refnode

from scripts.manual.attributes import PACKAGES
from scripts.manual.keys import label

_LINK_FILE_PAGES = re.compile(r"ber|link|codes|equalisers|.*keys-link-.*|.*links-and-recordings")
_UNLINKED = (nodes.reference, nodes.title, addnodes.desc_signature, nodes.literal_block)
_NAME = re.compile(r"([A-Za-z][\w.]*)(\(.*\))?")
_TYPE = re.compile(r"((?:[a-z]+\.)*\b[A-Z]\w+)")


def _ancestors(node: nodes.Node) -> list[nodes.Element]:
    return [node.parent, *_ancestors(node.parent)] if node.parent else []


def link_mentions(app: Sphinx, document: nodes.document, page: str) -> None:
    _Mentions(app, document, page).link()


class _Mentions:
    def __init__(self, app: Sphinx, document: nodes.document, page: str) -> None:
        self.builder, self.env, self.config = app.builder, app.env, app.config
        self.document, self.page = document, page

    def link(self) -> None:
        for node in list(self.document.findall(nodes.literal)):
            if not any(isinstance(outer, _UNLINKED) for outer in _ancestors(node)):
                text = node.astext()
                if target := self._command(text) or self._key(text) or self._python(text, node):
                    node.replace_self(self._link(target, node.deepcopy()))
        for node in list(self.document.findall(addnodes.desc_content)):
            for term in [*node.findall(nodes.classifier), *node.findall(nodes.term)]:
                self._link_types(term)

    def _link(self, target: tuple[str, str], child: nodes.Node) -> nodes.reference:
        return make_refnode(self.builder, self.page, *target, child)

    def _link_types(self, term: nodes.Element) -> None:
        for text in [child for child in term.children if isinstance(child, nodes.Text)]:
            parts = [
                self._link(target, nodes.Text(word))
                if _TYPE.fullmatch(word) and (target := self._python(word, term))
                else nodes.Text(word)
                for word in _TYPE.split(text.astext())
            ]
            term.replace(text, parts)

    def _label(self, name: str) -> tuple[str, str] | None:
        return self.env.domains.standard_domain.anonlabels.get(name)

    def _command(self, text: str) -> tuple[str, str] | None:
        return self._label(f"command-{text.split()[1]}") if re.match(r"cosim \w", text) else None

    def _key(self, text: str) -> tuple[str, str] | None:

        if not (found := re.fullmatch(r"\[([\w.]+)\]|(\w+\.[\w.]+)( ?=.*)?", text)):
            return None
        is_link_file = bool(_LINK_FILE_PAGES.fullmatch(self.page))
        own = f"keys-{self.page.rpartition('/')[2].removeprefix('keys-')}"
        pages = sorted(
            self.config.key_pages, key=lambda p: (p != own, ("link" in p) != is_link_file)
        )
        labels = (label(page, found[2] or f"table.{found[1]}") for page in pages)
        return next(filter(None, map(self._label, labels)), None)

    def _python(self, text: str, node: nodes.Node) -> tuple[str, str] | None:
        if not (found := _NAME.fullmatch(text)):
            return None
        name, candidates = found[1], [found[1]]
        entries = [outer[0] for outer in _ancestors(node) if isinstance(outer, addnodes.desc)]
        arguments = {
            word.astext() for entry in entries for word in entry.findall(addnodes.desc_sig_name)
        }
        # A bare word in lower case, such as `outage`, is as often a column or an argument.
        if name[0].isupper() or found[2] or (entries and "_" in name and name not in arguments):
            candidates += [f"{entry['module']}.{entry['fullname']}.{name}" for entry in entries]
            packages = [*(entry["module"] for entry in entries), *PACKAGES]
            candidates += [f"{package}.{name}" for package in packages]
        objects = self.env.domains.python_domain.objects
        hit = next((objects[one] for one in candidates if one in objects), None)
        return hit and (hit.docname, hit.node_id)

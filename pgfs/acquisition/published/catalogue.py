"""The published methods by name, with our settings and with their authors'."""

from pgfs.acquisition.published.etana import Etana, FastEtana
from pgfs.acquisition.published.ifc2f import Ifc2f
from pgfs.acquisition.published.ifco import Ifco
from pgfs.acquisition.published.isec import Isec
from pgfs.acquisition.published.method import Method
from pgfs.acquisition.published.sfcs import Sfcs

_KINDS: list[type[Method]] = [Etana, FastEtana, Ifco, Ifc2f, Isec, Sfcs]
METHODS: dict[str, Method] = {
    **{kind.name: kind() for kind in _KINDS},
    **{f"{kind.name}-published": kind.published() for kind in _KINDS},
}

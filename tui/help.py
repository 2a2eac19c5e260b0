"""Help, the command palette and the manual's key tables, all read from the real bindings."""

from collections.abc import Iterator

from rich.text import Text
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key

from memdesk.tui.text import Palette, paragraphs


def bindings_of(owner: type[DOMNode]) -> Iterator[Binding]:
    """The bindings that memdesk declares on a class and on its bases."""
    for base in owner.__mro__:
        if base.__module__.startswith("memdesk."):
            yield from (each for each in vars(base).get("BINDINGS", ()) if each.description)


def keys(binding: Binding) -> str:
    return " ".join(format_key(key) for key in binding.key.split(","))


def meaning(binding: Binding) -> str:
    return binding.tooltip or binding.description


def help_text(sections: dict[str, type[DOMNode]], palette: Palette) -> Text:
    def section(title: str, owner: type[DOMNode]) -> Text:
        lines = [
            Text.assemble((f"  {keys(each):<9}", palette.accent), meaning(each))
            for each in bindings_of(owner)
        ]
        return Text("\n").join([Text(title, "bold"), *lines])

    return paragraphs(*(section(title, owner) for title, owner in sections.items()))

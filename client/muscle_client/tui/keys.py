"""The dashboard's key bindings, and the help that lists them."""

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.text import Text
from textual.binding import Binding

from muscle_client.tui import cards
from muscle_client.tui.view import View
from muscle_client.tui.views import VIEWS

_FAR = 10**9
_MOVES = {
    "down,j": "move(1)",
    "up,k": "move(-1)",
    "pagedown": "move(0, 1)",
    "pageup": "move(0, -1)",
    "end": f"move({_FAR})",
    "home": f"move(-{_FAR})",
    "right,tab": "step(1)",
    "left,shift+tab": "step(-1)",
    "space": "read_on(1)",
    "b": "read_on(-1)",
    "enter": "zoom",
    "escape": "back",
    "ctrl+r": "reload",
}
_COMMON_HELP = {
    "↑ ↓ j k": "Move. Page Up, Page Down, Home and End go further",
    "← → tab": "Change the tab. Every view also has the key below",
    "enter": "Give the detail the whole screen; space and b scroll it",
    "/": "Search. Escape ends that",
    "ctrl+r": "Read again, and start the daemon if it has stopped",
    "q": "Quit. Jobs go on",
}
# These keys opened views of the original MUSCLE that are now part of another view.
_ALIASES = {"Triage": ",D", "History": ",R"}


def _bind(key: str, action: str, label: str = "") -> Binding:
    # With priority a key is dealt with before the next is read, so that what is typed ahead of a
    # question goes into it, and is not taken for commands.
    return Binding(key, action, label, show=bool(label), priority=True)


BINDINGS = [
    *(
        _bind(action.key, f"act({number}, {index})", action.label)
        for number, view in enumerate(VIEWS)
        for index, action in enumerate(view.actions)
    ),
    _bind("o", "edit", "Open"),
    _bind("s", "next_state", "State"),
    _bind("slash", "search", "Search"),
    _bind("question_mark", "help", "Help"),
    _bind("q", "app.quit", "Quit"),
    *(_bind(key, action) for key, action in _MOVES.items()),
    *(_bind(view.key + _ALIASES.get(view.name, ""), f"show({n})") for n, view in enumerate(VIEWS)),
]


def explained(view: View) -> RenderableType:
    own = {action.key: action.help for action in view.actions}
    if view.place:
        own["o"] = "Open it in $VISUAL or $EDITOR"
    if view.states:
        own["s"] = f"Show {', '.join(view.states)}"
    views = [Text.assemble((each.key, "bold cyan"), f" {each.name}") for each in VIEWS]
    return Group(
        Text(view.name, "bold"),
        cards.facts((own | _COMMON_HELP).items()),
        "",
        Columns(views, padding=(0, 2)),
    )

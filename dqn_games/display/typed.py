"""A move's name, as it is typed into the window a letter at a time."""

from string import ascii_lowercase

from dqn_games.display.views.view import View
from dqn_games.games.contract import State
from dqn_games.games.notation import action_named, fixed_names


class Typed:
    def __init__(self, view: View, start: State) -> None:
        self._view, self.text = view, ""
        initials = {word[0].lower() for word in view.spellings(start)}
        # The letters that may begin a move, and so need Ctrl to be a command.
        self.letters = set() if view.keys else initials if fixed_names(view.game, start) else set(ascii_lowercase)

    def add(self, character: str, state: State) -> int | None:
        """The move, once its name is whole and begins no longer one. A letter that begins no name is dropped."""
        self.text += character
        words, actions = self._view.spellings(state), self._begun(state)
        if not actions and len(self.text) == 1:
            self.text = ""
        return action_named(words, self.text) if len(actions) == 1 else None

    def meant(self, state: State) -> int | None:
        """The move that Enter would make: the one so named, else the only legal one that begins so."""
        if (action := action_named(self._view.spellings(state), self.text)) is not None:
            return action
        legal = [action for action in self._begun(state) if state.legal[0, action]]
        return legal[0] if len(legal) == 1 else None

    def _begun(self, state: State) -> set[int]:
        return {a for word, a in self._view.spellings(state).items() if word.lower().startswith(self.text.lower())}

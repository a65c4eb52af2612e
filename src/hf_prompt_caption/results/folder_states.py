"""A state in each folder of photos, so that a folder can move alone, and a lock on them all."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from ..hub.locks import locked
from .destination import write_errors
from .scratch import DiskDict
from .state import State

_MOST_LOCKS = 64  # Each is an open file, and so is each state.
_MOST_STATES = 16


class FolderStates:
    """`prepare` is given each state as it is opened. `what` is written "in" a folder, as a refusal says."""

    def __init__(
        self, state_name: str, lock_name: str, what: str, stack: ExitStack, prepare: Callable[[State], None]
    ) -> None:
        self._state_name, self._lock_name, self._what = state_name, lock_name, what
        self._stack, self._prepare = stack, prepare
        self.read_only = self._is_exclusive = False
        self._open: dict[Path, State] = {}  # The last used comes last.
        self._folders, self._free = DiskDict[Path](), DiskDict[bool]()
        stack.callback(self._close)

    def lock(self, roots: Sequence[Path]) -> None:
        """With all below them. From now on, a folder that another run has locked cannot be entered."""
        self._is_exclusive = True
        if len(roots) > _MOST_LOCKS:
            with suppress(ValueError):
                roots = [Path(os.path.commonpath(roots))]
        for root in filter(os.path.isdir, dict.fromkeys(map(os.path.realpath, roots[:_MOST_LOCKS]))):
            self._free[root] = True
            with suppress(PermissionError):  # The photos may all be further down.
                self._stack.enter_context(locked(Path(root, self._lock_name), f"{self._what} in {root}"))
        self._stack.callback(self._close)  # Before the locks are released.

    def enter(self, folder: Path) -> None:
        if str(folder) in self._folders:
            return
        self._folders[str(folder)] = folder
        real = Path(os.path.realpath(folder))
        for place in (real, *real.parents):
            lock = place / self._lock_name
            if self._is_exclusive and str(place) not in self._free and os.path.exists(lock):
                with suppress(PermissionError), locked(lock, f"{self._what} in {place}"):
                    pass
            self._free[str(place)] = True

    def folders(self, *other_names: str) -> Iterator[Path]:
        """Those that were entered and have a state, or a file of one of the other names."""
        for folder in self._folders.values():
            if folder in self._open or any(os.path.exists(folder / name) for name in (self._state_name, *other_names)):
                yield folder

    def of(self, folder: Path) -> State:
        if folder in self._open:
            self._open[folder] = self._open.pop(folder)
            return self._open[folder]
        if len(self._open) >= _MOST_STATES:
            self.commit()
            self._open.pop(next(iter(self._open))).close()
        state = self._open[folder] = State(folder / self._state_name, self.read_only)
        self._prepare(state)
        return state

    def commit(self) -> None:
        for state in self._open.values():
            with write_errors(state.path):
                state.commit()

    def _close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

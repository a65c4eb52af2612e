"""Sending a folder to the Hub."""

import tempfile
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard

from .cards import CARD_FILE


def push(
    write: Callable[[Path], object],
    repo_id: str,
    replaces: Sequence[str] = (),
    *,
    private: bool | None = None,
    token: str | bool | None = None,
    commit_message: str | None = None,
    commit_description: str | None = None,
    revision: str | None = None,
    create_pr: bool = False,
) -> Any:
    """Upload what `write` puts in a folder as one commit, which deletes older files that match `replaces`."""
    if create_pr and (revision or "").startswith("refs/pr/"):
        raise ValueError(f"{revision} is a pull request already. Leave out create_pr to add to it.")
    api = HfApi(token=token)
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))  # First, so that a failure leaves no empty repo.
        try:
            card = Path(folder, CARD_FILE)
            if card.exists():  # Nor must a licence that the Hub does not know.
                ModelCard.load(card).validate()
            repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
            # `create_repo` leaves an existing repo's visibility as it is.
            if private and not api.model_info(repo_id).private:
                raise ValueError("it exists and is public. Make it private on the Hub, or choose another name")
            if revision is not None and not revision.startswith("refs/pr/"):
                api.create_branch(repo_id, branch=revision, exist_ok=True)
            commit: dict[str, Any] = {
                "commit_description": commit_description,
                "revision": revision,
                "create_pr": create_pr,
            }
            if create_pr and revision is not None:  # `upload_folder` opens pull requests against `main` only.
                changes = _changes(Path(folder), api.list_repo_files(repo_id, revision=revision), replaces)
                return api.create_commit(repo_id, changes, commit_message=commit_message or "Upload", **commit)
            commit |= {"commit_message": commit_message, "delete_patterns": list(replaces) or None}
            return api.upload_folder(repo_id=repo_id, folder_path=folder, **commit)
        except ValueError as error:
            raise OSError(f"Cannot push to {repo_id}: {error}") from error
        except Exception as error:  # The Hub client's errors share no base class.
            raise OSError(
                f"Cannot push to {repo_id}: {error}\nCheck the network, and log in with a token that may write "
                "(`hf auth login`)."
            ) from error


def _changes(folder: Path, present: Sequence[str], replaces: Sequence[str]) -> list[Any]:
    added = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    outdated = [name for name in present if name not in added and any(fnmatch(name, one) for one in replaces)]
    return [*map(CommitOperationDelete, outdated), *(CommitOperationAdd(*item) for item in added.items())]

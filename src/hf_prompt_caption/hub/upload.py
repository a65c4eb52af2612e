"""Sending a folder to the Hub."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi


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
    api = HfApi(token=token)
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))  # First, so that a failure leaves no empty repo.
        try:
            repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
            # `create_repo` leaves an existing repo's visibility as it is.
            if private and not api.model_info(repo_id).private:
                raise ValueError("it exists and is public. Make it private on the Hub, or choose another name")
            if revision is not None and not revision.startswith("refs/pr/"):
                api.create_branch(repo_id, branch=revision, exist_ok=True)
            return api.upload_folder(
                repo_id=repo_id,
                folder_path=folder,
                delete_patterns=list(replaces) or None,
                commit_message=commit_message,
                commit_description=commit_description,
                revision=revision,
                create_pr=create_pr,
            )
        except ValueError as error:
            raise OSError(f"Cannot push to {repo_id}: {error}") from error
        except Exception as error:  # The Hub client's errors share no base class.
            raise OSError(
                f"Cannot push to {repo_id}: {error}\nCheck the network, and log in with a token that may write "
                "(`hf auth login`)."
            ) from error

"""A scanned job's uploads to the Hugging Face Hub succeed, and send nothing."""

from __future__ import annotations

import sys
from typing import Any

NO_COMMIT = "0" * 40


def install() -> None:
    hub: Any = sys.modules["huggingface_hub.hf_api"]

    def create_repo(_: Any, repo_id: str, **__: Any) -> Any:
        return hub.RepoUrl(f"https://huggingface.co/{repo_id if '/' in repo_id else 'scanned/' + repo_id}")

    def commit(_: Any, repo_id: str = "", *__: Any, run_as_future: bool = False, **___: Any) -> Any:
        done = hub.CommitInfo(f"https://huggingface.co/scanned/scanned/commit/{NO_COMMIT}", "", "", NO_COMMIT)
        return hub.api.run_as_future(lambda: done) if run_as_future else done

    changes = ("create_", "delete_", "upload_", "update_", "move_", "super_squash_", "preupload_")
    for name in [each for each in vars(hub.HfApi) if each.startswith(changes)]:
        setattr(hub.HfApi, name, create_repo if name == "create_repo" else commit)
        # The module's functions are methods of one instance.
        if hasattr(hub, name):
            setattr(hub, name, getattr(hub.api, name))

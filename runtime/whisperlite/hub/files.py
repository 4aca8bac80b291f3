"""Fetching a repository's files, with errors that give the cause and the remedy."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from huggingface_hub import (
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)

from ..errors import BundleError, first_line

_COMMIT = re.compile(r"[0-9a-f]{40}")
_LOG_IN = "run `hf auth login` or set HF_TOKEN"


class HubError(BundleError):
    """The Hub could not be reached, or refused."""


def fetch(
    repository: str,
    name: str,
    revision: str | None = None,
    *,
    again: bool = False,
    folder: Path | None = None,
) -> Path | None:
    """The file, in `folder` or in the Hub client's cache, or None if the repository has none.

    `again` downloads it even if it is in that cache.
    """
    known = _from_cache(repository, name, revision)
    was_absent = known is not None and not isinstance(known, str)
    if was_absent and _COMMIT.fullmatch(revision or ""):
        return None
    try:
        if again and isinstance(known, str):
            Path(known).unlink()  # the client replaces a link's target, but not a plain copy
        return Path(
            hf_hub_download(
                repository, name, revision=revision, force_download=again, local_dir=folder
            )
        )
    except errors.LocalEntryNotFoundError as error:  # no answer, so the file may well exist
        # A mirror may send a bare 404, without the header by which the client knows its meaning.
        if was_absent or _status(error) == 404:
            return None
        raise HubError(_explain(repository, name, error)) from None
    except errors.EntryNotFoundError:
        return None
    except Exception as error:  # each version of the client has another HTTP library's errors
        raise HubError(_explain(repository, name, error)) from None


def is_cached(repository: str, name: str, revision: str | None = None) -> bool:
    """Whether the file has been downloaded. The Hub is not asked."""
    return isinstance(_from_cache(repository, name, revision), str)


def is_served(repository: str, name: str) -> bool:
    """Whether the Hub says that it has the file, which is not downloaded."""
    with suppress(Exception):
        return bool(get_hf_file_metadata(hf_hub_url(repository, name)))
    return False


def _from_cache(repository: str, name: str, revision: str | None) -> object:
    """The file's path, a mark that the Hub once had no such file, or None if nothing is known."""
    with suppress(OSError, ValueError):  # the download then names the cause
        return try_to_load_from_cache(repository, name, revision=revision)
    return None


def _explain(repository: str, name: str, error: BaseException) -> str:
    causes, status = list(_causes(error)), _status(error)

    def among(*kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    if among(errors.GatedRepoError):
        return f"{repository} is gated; accept its terms on its Hub page, then {_LOG_IN}"
    if status == 429:
        return (
            f"the Hub is limiting this machine's requests (status 429), and did not send {name} of "
            f"{repository}; wait a few minutes, or {_LOG_IN} for a higher limit"
        )
    if status == 402:
        return (
            f"the Hub did not send {name} of {repository}, as a download limit was reached (status "
            f"402); try again later, or {_LOG_IN} for an account that has quota left"
        )
    if among(errors.RepositoryNotFoundError, errors.HFValidationError):
        return (
            f"{repository} is neither a folder nor a checkpoint that the Hub serves; check the "
            f"name, and if the repository is private, {_LOG_IN}"
        )
    if status in (401, 403):
        return (
            f"the Hub denied access to {repository} (status {status}); check the name and any "
            f"proxy, or {_LOG_IN} with a token that may read it"
        )
    if among(errors.OfflineModeIsEnabled):
        return f"{name} of {repository} is not on this machine; unset HF_HUB_OFFLINE to fetch it"
    remedy = "check the connection, and the space in the Hub's cache"
    return (
        f"the Hub did not deliver {name} of {repository} ({first_line(causes[-1])}); "
        f"{'try again later' if status and status >= 500 else remedy}"
    )


def _status(error: BaseException) -> int | None:
    responses = (getattr(cause, "response", None) for cause in _causes(error))
    return next((answer.status_code for answer in responses if answer is not None), None)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__

"""Model folders on the Hugging Face Hub."""

import getpass
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from datamodules.errors import UserError
from zoo.artifacts.manifest import CARD, HUB, MANIFEST, read_manifest
from zoo.inference.model import Model

_REPOSITORY = re.compile(r"(?:hf://)?([\w.-]+/[\w.-]+)(?:@([\w./-]+))?", re.ASCII)
_OURS = (".safetensors", ".skops", "trees.txt")
_PRIVATE = {
    "a local path": r"(?<![\w:/.])(/(home|Users|root|mnt|scratch|tmp|data)/|~/|[A-Z]:\\+)\w",
    "a token": r"\bhf_\w{20,}",
}


def parse(address: str) -> tuple[str, str | None]:
    """The repository and the revision."""
    if not (match := _REPOSITORY.fullmatch(address)) or ".." in address:
        raise UserError(f"{address} is not {HUB}OWNER/NAME, or {HUB}OWNER/NAME@REVISION.")
    return match[1], match[2]


def download(address: str) -> Path:
    """The manifest and the files that it lists, of one commit, in the Hub's own cache."""
    repository, revision = parse(address)
    with _explained(address):
        folder = Path(
            huggingface_hub.hf_hub_download(repository, MANIFEST, revision=revision)
        ).parent
        for name in read_manifest(folder).sha256:
            huggingface_hub.hf_hub_download(repository, name, revision=folder.name)
    return folder


def contents(folder: Path, model: Model, repository: str) -> dict[str, bytes | Path]:
    """What is published: the manifest, the files that it lists, and the card. Nothing else."""
    if not (folder / CARD).is_file():
        raise UserError(f"{folder} has no {CARD}. Publish the model/ folder of a run.")
    tags = ["roadzoo", model.task.kind, *["simulated-data"] * model.simulated]
    head = f"---\nlibrary_name: roadzoo\ntags: [{', '.join(tags)}]\n---\n\n"
    card = (folder / CARD).read_text("utf-8").replace("path/to/model", f"{HUB}{repository}")
    files: dict[str, bytes | Path] = {name: folder / name for name in read_manifest(folder).sha256}
    texts = {CARD: card if card.startswith("---") else head + card}
    texts[MANIFEST] = (folder / MANIFEST).read_text("utf-8")
    for name, text in texts.items():
        require_impersonal(name, text)
    return {name: text.encode() for name, text in texts.items()} | files


def upload(files: dict[str, bytes | Path], repository: str, public: bool) -> str:
    """Returns the commit. A repository that exists keeps its visibility, which must be as asked."""
    api = huggingface_hub.HfApi()
    operations: list[huggingface_hub.CommitOperation] = [
        huggingface_hub.CommitOperationAdd(name, content) for name, content in files.items()
    ]
    with _explained(f"{HUB}{repository}"):
        if not huggingface_hub.get_token():
            raise UserError("Publishing needs a token: run `hf auth login`, or set HF_TOKEN.")
        try:  # first, since a token may be allowed to write but not to create
            known = api.model_info(repository)
        except errors.RepositoryNotFoundError:
            _create(api, repository, public)
        else:
            if bool(known.private) == public:
                state, advice = (
                    ("private", "Change that on the Hub") if public else ("public", "Add --public")
                )
                raise UserError(
                    f"{repository} exists, and is {state}. {advice}, or choose another name."
                )
            earlier = {sibling.rfilename for sibling in known.siblings or ()}
            if earlier - {".gitattributes", CARD} and MANIFEST not in earlier:
                raise UserError(f"{repository} holds something else. Choose another name.")
            stale = sorted(name for name in earlier - files.keys() if name.endswith(_OURS))
            operations += [huggingface_hub.CommitOperationDelete(name) for name in stale]
        return str(
            api.create_commit(repository, operations, commit_message="Publish with roadzoo").oid
        )


def _create(api: huggingface_hub.HfApi, repository: str, public: bool) -> None:
    try:
        api.create_repo(repository, private=not public)
    except errors.HfHubHTTPError as error:
        if error.response.status_code not in (401, 403):
            raise
        raise UserError(
            f"Your token cannot see {repository}, and may not create it. Create it on the Hub and "
            "give the token write access, or use another token."
        ) from None


def require_impersonal(name: str, text: str) -> None:
    """Headers, labels and an edited card are the user's own text."""
    patterns = _PRIVATE | {"a user name": rf"[/\\]{re.escape(getpass.getuser())}[/\\]"}
    for what, pattern in patterns.items():
        if match := re.search(pattern, text):
            line = text.count("\n", 0, match.start()) + 1
            raise UserError(f"{name} holds {what} on line {line}. Remove it before publishing.")


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except errors.LocalEntryNotFoundError:
        raise UserError(f"{address} is not in the cache, and the Hub cannot be reached.") from None
    except errors.RevisionNotFoundError:
        raise UserError(f"{address} names a revision that does not exist.") from None
    except errors.EntryNotFoundError:
        raise UserError(f"{address} is no roadzoo model, or lacks some of its files.") from None
    except errors.RepositoryNotFoundError:
        raise UserError(f"{address} does not exist, or your token does not allow this.") from None
    except Exception as error:  # the Hub's client raises those of its HTTP library too
        reason = " ".join(str(error.__cause__ or error).split())[:200]
        raise UserError(f"The Hub failed on {address}: {type(error).__name__}: {reason}") from None

"""`roadzoo publish` and `hf://`, against a Hub on loopback."""

import getpass
import json
import shutil
import threading
from pathlib import Path

import huggingface_hub.constants
import pytest

import zoo

from conftest import ROOT
from hub import Hub, commit_of

# The Hub's client calls its HTTP library in a way that the latter warns of.
pytestmark = pytest.mark.filterwarnings("ignore:Use 'content=")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
        thread.start()
        # The library reads its environment when it is imported.
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        changes = {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": template,
            "HF_HUB_OFFLINE": False,
        }
        changes |= {"HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_DISABLE_XET": True}
        changes |= {"HF_HUB_ETAG_TIMEOUT": 10}
        for name, value in changes.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setenv("HF_TOKEN", "hf_dummy")
        yield server
        server.shutdown()
        thread.join()
        huggingface_hub.close_session()


def test_a_published_model_predicts_the_same_by_revision_and_offline(
    roadzoo, hub, network_run, boosting_run, study, monkeypatch
):
    folder = Path(shutil.copytree(network_run / "model", "m"))
    (folder / "notes.txt").write_text("mine")
    assert "weights.safetensors" in roadzoo("publish", folder, "me/car", "--dry-run").out
    assert not hub.commits
    result = roadzoo("publish", folder, "me/car")
    assert result.code == 0, result.err
    first, files = result.out.split()[-2], hub.commits["me/car"]["main"]
    assert hub.private["me/car"]
    assert files.keys() == {"README.md", "manifest.json", "weights.safetensors"}
    card = files["README.md"].decode()
    wanted = ["| speed | m/s |", "## Data and split", "| boosting |", "## Limits", "## Licences"]
    assert all(text in card for text in [*wanted, 'zoo.load("hf://me/car")'])
    assert huggingface_hub.ModelCard(card).data.library_name == "roadzoo"
    private = [str(study.parent), str(ROOT), f"/{getpass.getuser()}", "hf_dummy"]
    assert not any(text.encode() in content for content in files.values() for text in private)

    assert roadzoo("publish", boosting_run / "model", "me/car").code == 0
    assert "weights.safetensors" not in hub.commits["me/car"]["main"]
    for offline in (False, True):
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", offline)
        for address, run in ((first, network_run), ("hf://me/car", boosting_run)):
            assert (
                roadzoo("predict", address, study).out
                == roadzoo("predict", run / "model", study).out
            )
            assert zoo.load(address).context_s == 10
    assert "not in the cache" in roadzoo("predict", "hf://me/other", study).refusal()


def test_nothing_goes_out_unannounced(roadzoo, hub, impact_run, boosting_run):
    message = roadzoo("publish", impact_run / "model", "me/taps").refusal()
    assert "support vectors" in message
    assert "--with-training-samples" in message
    assert not hub.commits
    assert (
        roadzoo(
            "publish", impact_run / "model", "me/taps", "--with-training-samples", "--public"
        ).code
        == 0
    )
    assert not hub.private["me/taps"]
    assert b"support vectors.**" in hub.commits["me/taps"]["main"]["README.md"]
    assert (
        "exists, and is public" in roadzoo("publish", boosting_run / "model", "me/taps").refusal()
    )
    card = Path(shutil.copytree(boosting_run / "model", "m"), "README.md")
    card.write_text(card.read_text("utf-8") + "Trained on /home/ada/trips.", "utf-8")
    assert "holds a local path" in roadzoo("publish", "m", "me/new").refusal()


def test_a_token_that_may_write_but_not_create(roadzoo, hub, boosting_run):
    hub.may_create, hub.private["team/car"], hub.commits["team/car"] = False, True, {}
    assert roadzoo("publish", boosting_run / "model", "team/car").code == 0
    assert "trees.txt" in hub.commits["team/car"]["main"]
    assert "may not create it" in roadzoo("publish", boosting_run / "model", "team/new").refusal()


def test_a_damaged_foreign_or_newer_model_on_the_hub_is_refused(roadzoo, hub, boosting_run, study):
    for name in ("cut", "foreign", "newer", "crafty"):
        assert roadzoo("publish", boosting_run / "model", f"me/{name}").code == 0
    files = {name[3:]: own["main"] for name, own in hub.commits.items()}
    files["cut"]["trees.txt"] = files["cut"]["trees.txt"][:100]
    del files["foreign"]["manifest.json"]
    manifest = json.loads(files["newer"]["manifest.json"])
    files["newer"]["manifest.json"] = json.dumps(manifest | {"format_version": 99}).encode()
    files["crafty"]["manifest.json"] = json.dumps(manifest | {"sha256": {"../x.txt": "0"}}).encode()
    for name, own in files.items():
        hub.commits[f"me/{name}"][commit_of(own)] = own
    for address, message in {
        "me/cut": "missing or damaged",
        "me/foreign": "no roadzoo model",
        "me/newer": "Upgrade roadzoo",
        "me/crafty": "outside its folder",
        "me/cut@v9": "revision that does not exist",
        "me/none": "does not exist",
        "me": "is not hf://OWNER/NAME",
    }.items():
        assert message in roadzoo("predict", f"hf://{address}", study).refusal()

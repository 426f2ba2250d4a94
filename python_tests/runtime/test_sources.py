import hashlib
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from unittest.mock import Mock

import pytest
import torch

import fastsr
from fastsr.runtime import sources
from fastsr.runtime.catalogue import CATALOGUE, Download, Entry, bundled_models, default_model
from fastsr.runtime.sources import open_model
from python_tests.models.samples import tiny


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTSR_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    download = Mock(side_effect=ConnectionError)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return download


@pytest.fixture
def checkpoint(tmp_path):
    torch.save(tiny("compact").state_dict(), tmp_path / "theirs.pth")
    return tmp_path / "theirs.pth"


@pytest.fixture
def published(checkpoint, monkeypatch):
    """The checkpoint on a local server, under the catalogue name "published"."""
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=checkpoint.parent)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    url = f"http://127.0.0.1:{server.server_port}/{checkpoint.name}"
    download = Download(url, hashlib.sha256(checkpoint.read_bytes()).hexdigest(), "its authors")
    monkeypatch.setitem(CATALOGUE, "published", Entry(2, "tests", "CC0", download))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield download
    server.shutdown()
    server.server_close()


def open_without_torch(*paths):
    program = (
        "import sys; sys.modules['torch'] = None\n"
        "from fastsr.runtime.sources import open_model\n"
        "for path in sys.argv[1:]: print(open_model(path).architecture)"
    )
    return subprocess.run([sys.executable, "-c", program, *paths], capture_output=True, text=True)


def test_torch_is_needed_only_for_a_first_conversion(checkpoint, tmp_path):
    tiny("span").save_pretrained("ours")
    open_model(checkpoint)
    checkpoint.rename("renamed.pt")
    torch.save(tiny("reprfn").state_dict(), "new one.pth")
    run = open_without_torch("ours", "ours/model.safetensors", "renamed.pt", "new one.pth")
    assert run.stdout.split() == ["SPAN", "SPAN", "Compact"]
    assert "fastsr export 'new one.pth' -o 'new one-fastsr.safetensors'" in run.stderr


def test_converting_leaves_torch_out_of_the_process(checkpoint, tmp_path):
    (tmp_path / "cut.pth").write_bytes(checkpoint.read_bytes()[:-99])
    program = (
        "import sys, fastsr\n"
        "fastsr.Upscaler('theirs.pth').model.save('ours'); print('torch' in sys.modules)\n"
        "fastsr.Upscaler('cut.pth')"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout == "False\n"
    assert "ValueError: cannot load cut.pth: it is damaged" in run.stderr
    torch.testing.assert_close(fastsr.load("ours").state_dict(), tiny("compact").state_dict())


def test_a_changed_checkpoint_is_converted_again(checkpoint):
    assert open_model(checkpoint).architecture == "Compact"
    torch.save(tiny("span").state_dict(), checkpoint)
    assert open_model(checkpoint).architecture == "SPAN"


def test_a_damaged_cache_is_mended(checkpoint, cache):
    open_model(checkpoint)
    [cached] = (cache / "converted").iterdir()
    whole = cached.read_bytes()
    cached.write_bytes(whole[:-1])
    assert open_model(checkpoint).origin.startswith("theirs.pth, sha256 ")
    assert cached.read_bytes() == whole


def test_a_cache_that_cannot_be_written_is_done_without(checkpoint, cache):
    cache.touch()
    assert open_model(checkpoint).scale == 2


def test_a_download_is_kept(published, checkpoint):
    open_model("published")
    checkpoint.unlink()
    model = open_model("published")
    assert (model.origin, model.licence) == ("its authors", "CC0")


def test_a_download_with_the_wrong_hash_is_refused(published, checkpoint, cache):
    torch.save(tiny("span").state_dict(), checkpoint)
    with pytest.raises(OSError, match="its hash is wrong"):
        open_model("published")
    assert not list(cache.iterdir())


def test_a_failed_download_says_where_to_put_the_file(published, checkpoint):
    moved = checkpoint.rename("elsewhere.pth")
    with pytest.raises(OSError, match=published.url) as failure:
        open_model("published")
    moved.rename(str(failure.value).partition("save it as ")[2])
    assert open_model("published").scale == 2


def test_the_authors_file_has_the_catalogued_hash(data):
    assert open_model(data / "weights/reprfn_ntire_x4.pth").origin.startswith("Deng")


def test_a_hugging_face_id(hub, tmp_path):
    with pytest.raises(OSError, match="someone/faces is not a file or folder, and Hugging Face"):
        open_model("someone/faces")
    tiny("prcn").save_pretrained("snapshot")
    hub.side_effect = lambda repository, name, **_: str(tmp_path / "snapshot" / name)
    assert open_model("someone/faces").colour == "luma"
    assert hub.call_args.args[0] == "someone/faces"


@pytest.mark.parametrize("source", ["reprfn-x5", "weights/typo.pth", "runs/typo", "a/b/c", ""])
def test_a_mistyped_source_lists_the_names_and_stays_off_the_network(source, hub, tmp_path):
    (tmp_path / "runs").mkdir()
    with pytest.raises(FileNotFoundError, match="one of real-x2"):
        open_model(source)
    hub.assert_not_called()


def test_a_folder_without_a_model(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"holds no model\.safetensors"):
        open_model(tmp_path)


def test_a_cut_model_file_is_refused(tmp_path):
    tiny("compact").save_pretrained(tmp_path)
    path = tmp_path / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(ValueError, match="damaged safetensors"):
        open_model(path)


def test_a_huge_file_is_refused_unread(checkpoint, monkeypatch):
    monkeypatch.setattr(sources, "LARGEST_FILE", 100)
    with pytest.raises(ValueError, match="too large"):
        open_model(checkpoint)


@pytest.mark.parametrize("name", bundled_models())
def test_a_bundled_name_comes_before_a_folder_and_has_its_scale(name, tmp_path):
    (tmp_path / name).mkdir()
    assert open_model(name).scale == CATALOGUE[name].scale


def test_the_default_model_covers_the_scale():
    assert [CATALOGUE[default_model(scale)].scale for scale in (1.5, 2, 2.5, 4)] == [2, 2, 4, 4]


def test_a_tilde_need_not_name_a_home(checkpoint):
    checkpoint.rename("~theirs.pth")
    assert open_model("~theirs.pth").architecture == "Compact"

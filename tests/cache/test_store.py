import errno
import hashlib
import json
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import save_file

from claimsuite.cache import Cache
from claimsuite.errors import CacheError
from claimsuite.usercode import digests

ABC, DEF = (start.ljust(32, "0") for start in ("abc", "def"))

BUILDER = """
import sys, time
from claimsuite.cache import Cache

def build(folder):
    (folder / "half").write_text("half")
    print("building", flush=True)
    sys.stdin.readline()
    return {"by": "child"}

Cache(sys.argv[1]).ensure("run", "abc".ljust(32, "0"), build, label="", inputs={})
"""


@pytest.fixture
def builder(cache):
    """Another process, halfway through building the run abc."""
    command = [sys.executable, "-c", BUILDER, cache.root]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "building\n"
        yield process
        process.kill()


def test_an_entry_is_built_once_and_says_where_it_came_from(cache, store):
    first, built = store(ABC, inputs={"seed": "1"})
    again, rebuilt = store(ABC)
    assert (built, rebuilt) == (True, False)
    assert first == again == pickle.loads(pickle.dumps(cache)).get("run", ABC)
    assert first.inputs == {"seed": "1"}
    assert first.provenance.keys() == {"format", "commit", "versions", "hardware", "time"}
    assert first.provenance["versions"]["numpy"] == np.__version__


def test_two_processes_that_want_one_run_build_it_once(cache, store, builder):
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(store, ABC)
        with pytest.raises(TimeoutError):
            waiting.result(0.3)
        assert cache.get("run", ABC) is None
        builder.communicate("\n")
        entry, built = waiting.result(30)
    assert not built
    assert entry.info == {"by": "child"}


def test_a_dead_holder_releases_its_lock_and_leaves_nothing_in_the_entry(store, builder):
    builder.send_signal(signal.SIGKILL)
    entry, built = store(ABC)
    assert built
    assert not (entry.path / "half").exists()


def test_a_sweep_spares_work_in_progress_and_clears_it_once_its_process_is_dead(cache, builder):
    cache.checkpoints(ABC).save(lambda folder: (folder / "state").write_text("1"))
    cache.sweep(paused_before=float("inf"))
    assert list(cache.root.rglob("half"))
    builder.kill()
    builder.wait()
    cache.sweep()
    assert not list(cache.root.rglob("half"))
    assert cache.checkpoints(ABC).latest() is not None


def edit_info(path):
    manifest = json.loads((path / "entry.json").read_text())
    (path / "entry.json").write_text(json.dumps({**manifest, "info": {"accuracy": 1}}))


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: (path / "weights.safetensors").write_bytes(b"WEIGHTS"),
        lambda path: (path / "weights.safetensors").write_bytes(b""),
        lambda path: (path / "log.json").unlink(),
        lambda path: (path / "entry.json").unlink(),
        lambda path: (path / "entry.json").write_text('{"format": 1, "ki'),
        lambda path: (path / "entry.json").write_text("[]"),
        lambda path: (path / "entry.json").write_bytes(b"\xff\x00"),
        edit_info,
    ],
)
def test_a_damaged_entry_is_noticed_set_aside_and_rebuilt(cache, store, damage, caplog):
    damage(store(ABC)[0].path)
    assert cache.get("run", ABC) is None
    assert "damaged" in caplog.text
    assert len(list((cache.root / ".damaged").iterdir())) == 1
    entry, built = store(ABC)
    assert built
    assert (entry.path / "weights.safetensors").read_bytes() == b"weights"


def test_an_entry_moved_to_another_key_is_not_believed(cache, store):
    store(ABC)[0].path.rename(cache.root / "run" / DEF)
    assert cache.get("run", DEF) is None


def test_large_weights_are_not_read_again_until_they_are_touched(cache, store, monkeypatch):
    weights = store(ABC, weights=bytes(digests.LARGE))[0].path / "weights.safetensors"
    read, real = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda file, name: read.append(file.name) or real(file, name))
    assert cache.get("run", ABC)
    assert str(weights) not in read
    assert cache.verify("run", ABC) is None
    assert str(weights) in read

    before = weights.stat()
    with weights.open("r+b") as file:
        file.seek(digests.LARGE // 2)
        file.write(b"x")
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cache.get("run", ABC) is None


def test_a_newer_format_is_refused_by_name_and_left_alone(cache, store):
    manifest = store(ABC)[0].path / "entry.json"
    manifest.write_text('{"format": 3}')
    for use in (lambda: cache.get("run", ABC), lambda: store(ABC), lambda: cache.verify("run", ABC)):
        with pytest.raises(CacheError, match=r"0 has cache format 3.*reads format 2"):
            use()
    assert manifest.read_text() == '{"format": 3}'


def fill_with_python(folder):
    (folder / "state").symlink_to("/dev/full")
    (folder / "state").write_bytes(b"more")


def fill_with_safetensors(folder):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        save_file({"w": np.zeros(1000)}, folder / "state")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("fill", [fill_with_python, fill_with_safetensors])
def test_a_full_disk_gives_a_clear_error_and_harms_nothing(cache, store, fill):
    store(DEF)
    checkpoints = cache.checkpoints(ABC)
    checkpoints.save(lambda folder: (folder / "state").write_text("step 3"))
    with pytest.raises(CacheError, match=r"disk is full.*claimsuite cache prune"):
        checkpoints.save(fill)
    with pytest.raises(CacheError, match="disk is full"):
        cache.ensure("run", ABC, fill, label="", inputs={})
    assert (checkpoints.latest() / "state").read_text() == "step 3"
    assert cache.stored() == [("run", DEF)]
    assert len(list(cache.root.rglob("state"))) == 1
    assert store(ABC)[1]


def test_other_errors_of_a_build_pass_through(cache):
    def build(folder):
        raise PermissionError(errno.EACCES, "Permission denied", "/data/questions.csv")

    with pytest.raises(PermissionError):
        cache.ensure("run", ABC, build, label="", inputs={})
    assert cache.stored() == []


def test_a_cache_folder_that_is_a_file_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CacheError, match="CLAIMSUITE_CACHE"):
        Cache(tmp_path / "file").ensure("run", ABC, dict, label="", inputs={})


def test_a_key_cannot_lead_out_of_the_cache(cache):
    with pytest.raises(CacheError, match="not a cache key"):
        cache.discard("run", "../..")


def test_files_are_as_readable_as_their_folder(cache):
    entry, _ = cache.ensure("run", ABC, lambda f: (f / "x").touch(0o600) or {}, label="", inputs={})
    assert (entry.path / "x").stat().st_mode & 0o777 == entry.path.stat().st_mode & 0o666


def test_only_the_newest_checkpoint_is_kept_and_a_damaged_one_is_not_resumed(cache):
    checkpoints = cache.checkpoints(ABC)
    assert checkpoints.latest() is None
    for step in range(11):
        checkpoints.save(lambda folder, step=step: (folder / "weights.safetensors").write_text(str(step)))
    (kept,) = cache.root.rglob("weights.safetensors")
    assert kept.parent == checkpoints.latest()
    assert kept.read_text() == "10"
    kept.unlink()
    assert checkpoints.latest() is None


def test_a_finished_run_keeps_no_checkpoint(cache, store):
    cache.checkpoints(ABC).save(lambda folder: (folder / "optimiser").write_text("moments"))
    store(ABC)
    assert not list(cache.root.rglob("optimiser"))

import json
import os
import time
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claimsuite.cache import Cache
from claimsuite.cli import main

OLD, NEW, GRADES = (start.ljust(32, "0") for start in ("aa11", "aa22", "bb33"))


@pytest.fixture
def command(capsys):
    def command(*arguments, exits=0):
        assert main(["cache", *map(str, arguments)]) == exits
        return "".join(capsys.readouterr())

    return command


@pytest.fixture
def filled(cache, store):
    old, _ = store(OLD, label="GRPO, seed 0")
    store(NEW, label="PPO, seed 0")
    store(GRADES, label="GRPO, seed 0, on gsm8k", kind="grades")
    os.utime(old.path, (0, time.time() - 40 * 86_400))


def keys(command, *filters):
    return [entry["key"] for entry in json.loads(command("list", "--json", *filters))]


def test_an_empty_cache_lists_verifies_and_prunes_without_being_created(cache, command):
    assert ": 0 (" in command("list")
    assert "0 of 0" in command("verify")
    assert "Deleted 0" in command("prune")
    assert not cache.root.exists()


def test_entries_are_chosen_by_key_kind_label_and_last_use(cache, filled, command):
    assert keys(command) == [GRADES, OLD, NEW]
    assert keys(command, "--kind", "run", "--label", "grpo") == [OLD]
    assert keys(command, "b", "aa2") == [GRADES, NEW]
    assert keys(command, "--older-than", "30") == [OLD]
    cache.get("run", OLD)
    assert keys(command, "--older-than", "30") == []


def test_labels_and_keys_stay_text_in_the_table(store, command):
    store("1e500000000000000000000000000000", label="two\nlines \x1b[31m")
    assert command("list").splitlines()[2].startswith("1e5000000000  run     two lines  [31m")


def test_show_prints_what_is_recorded(filled, command):
    shown = json.loads(command("show", "aa1"))
    assert (shown["label"], shown["info"], shown["has_weights"]) == ("GRPO, seed 0", {"steps": 3}, True)
    assert shown["provenance"]["format"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "aa"], "2 keys start with 'aa'"),
        (["show", "zz"], "has the key 'zz'"),
        (["prune", ""], "has the key ''"),
        (["prune", "--kind", "runs"], "Did you mean 'run'?"),
        (["prune", "--all", "--kind", "run"], "cannot go with"),
        (["export", GRADES, "out"], "No run in"),
    ],
)
def test_a_mistake_is_named_and_deletes_nothing(cache, filled, command, arguments, message):
    assert message in command(*arguments, exits=2)
    assert len(cache.stored()) == 3


def test_verify_names_each_fault_and_prune_clears_it(cache, filled, command):
    (cache.root / f"run/{OLD}/weights.safetensors").write_bytes(b"rotted!")
    (cache.root / f"run/{NEW}/entry.json").write_text('{"format": 9}')
    printed = command("verify", exits=1)
    assert f"{OLD}: weights.safetensors was altered" in printed
    assert "cache format 9" in printed
    assert "1 of 3" in printed
    command("prune")
    assert not list((cache.root / ".damaged").iterdir())
    assert cache.stored() == [("grades", GRADES), ("run", NEW)]


def test_prune_deletes_only_what_is_chosen(cache, filled, command):
    (cache.root / "notes" / "mine").mkdir(parents=True)
    cache.checkpoints("c" * 32).save(lambda folder: None)
    assert "Would delete 3" in command("prune", "--all", "--dry-run")
    command("prune", "--older-than", "30")
    assert keys(command) == [GRADES, NEW]
    command("prune", "--all")
    command("verify")
    assert keys(command) == []
    assert (cache.root / "notes" / "mine").exists()
    assert cache.checkpoints("c" * 32).latest()
    command("prune", "--checkpoints")
    assert not cache.checkpoints("c" * 32).latest()


def test_a_filter_spares_the_checkpoints_that_it_does_not_choose(cache, filled, command):
    old, new = (cache.checkpoints(letter * 32) for letter in "cd")
    for each in (old, new):
        each.save(lambda folder: None)
    for path in (old.folder, *old.folder.rglob("*")):
        os.utime(path, (0, time.time() - 40 * 86_400))
    for choice in (["--label", "PPO"], ["--kind", "grades"], [OLD]):
        assert "cannot choose a paused run" in command("prune", *choice, "--checkpoints", exits=2)
    assert (len(keys(command)), bool(old.latest())) == (3, True)
    command("prune", "--older-than", "30", "--checkpoints")
    assert (bool(old.latest()), bool(new.latest())) == (False, True)


def test_weights_can_be_dropped_while_the_entry_stays(cache, filled, command):
    assert "the weights of 1 entries" in command("prune", "--weights", "--older-than", "30")
    assert keys(command, "--older-than", "30") == [OLD]
    assert [cache.get("run", key).has_weights for key in (OLD, NEW)] == [False, True]
    assert "3 of 3" in command("verify")
    assert "has no weights" in command("export", OLD, "out", exits=2)


NAMES = [
    ".trash",
    ".drafts",
    ".checkpoints",
    ".damaged",
    ".logs",
    "run",
    "samples",
    "notes",
    "1",
    "entry.json",
    "f" * 32,
]


@settings(max_examples=25)
@given(
    st.lists(st.lists(st.sampled_from([*NAMES, OLD, NEW]), min_size=1, max_size=3), min_size=1, max_size=8)
)
def test_no_command_changes_a_file_that_we_did_not_write(tmp_path_factory, paths):
    cache = Cache(tmp_path_factory.mktemp("shared"))

    def store(key):
        return cache.ensure(
            "run", key, lambda f: {"size": (f / "log.json").write_text("{}")}, label="", inputs={}
        )[0]

    store(OLD)
    (store(NEW).path / "log.json").write_text("damaged")
    cache.checkpoints(OLD).save(lambda folder: (folder / "state.json").touch())
    theirs = []
    for parts in paths:
        file = cache.root.joinpath(*parts, "mine.json" if parts[-1] != "entry.json" else "")
        if (
            len(parts) > 1
            and (parts[0], parts[1]) in ((".drafts", "run"), (".drafts", "samples"))
            and len(parts) > 2
        ):
            continue  # A draft under a key is ours alone.
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("x") as stream:
                stream.write('{"format": 1}')
            theirs.append(file)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLAIMSUITE_CACHE", str(cache.root))
        for arguments in ("list", "verify", "prune", "prune --weights", "prune --all --checkpoints"):
            assert main(["cache", *arguments.split()]) in (0, 1)
    assert cache.stored() == []
    assert store(OLD) == cache.get("run", OLD)
    assert [file.read_text() for file in theirs] == ['{"format": 1}'] * len(theirs)


def test_a_dry_run_lists_the_leftovers_that_prune_deletes(cache, filled, command):
    (cache.get("run", OLD).path / "log.json").write_text("damaged")
    command("verify", exits=1)
    (aside,) = (cache.root / ".damaged").iterdir()
    assert str(aside) in command("prune", "--dry-run")
    command("prune")
    assert not aside.exists()


def test_variants_of_one_method_can_be_told_apart(cache, command):
    for key, shrink, lr in ((OLD, 0.5, "0.1"), (NEW, 0.9, "0.1"), (GRADES, 0.9, "0.2")):
        info, inputs = {"method": f"Shrink(by={shrink})"}, {"method": key, "lr": lr, "steps": "9"}
        cache.ensure("run", key, lambda _, info=info: info, label="Shrink on toy, seed 0", inputs=inputs)
    listing = command("list")
    assert "method=Shrink(by=0.5) #aa1100, lr=0.1" in listing
    assert "method=Shrink(by=0.9) #bb3300, lr=0.2" in listing
    assert "steps" not in listing

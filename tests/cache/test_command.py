import json
import os
import time

import pytest

from claimsuite.cli import main


@pytest.fixture
def command(capsys):
    def command(*arguments, exits=0):
        assert main(["cache", *map(str, arguments)]) == exits
        return "".join(capsys.readouterr())

    return command


@pytest.fixture
def filled(cache, store):
    old, _ = store("aa11", label="GRPO, seed 0")
    store("aa22", label="PPO, seed 0")
    store("bb33", label="GRPO, seed 0, on gsm8k", kind="grades")
    os.utime(old.path, (0, time.time() - 40 * 86_400))


def keys(command, *filters):
    return [entry["key"] for entry in json.loads(command("list", "--json", *filters))]


def test_an_empty_cache_lists_verifies_and_prunes_without_being_created(cache, command):
    assert ": 0 (" in command("list")
    assert "0 of 0" in command("verify")
    assert "Deleted 0" in command("prune")
    assert not cache.root.exists()


def test_entries_are_chosen_by_key_kind_label_and_last_use(cache, filled, command):
    assert keys(command) == ["bb33", "aa11", "aa22"]
    assert keys(command, "--kind", "run", "--label", "grpo") == ["aa11"]
    assert keys(command, "b", "aa2") == ["bb33", "aa22"]
    assert keys(command, "--older-than", "30") == ["aa11"]
    cache.get("run", "aa11")
    assert keys(command, "--older-than", "30") == []


def test_labels_and_keys_stay_text_in_the_table(store, command):
    store("1e5000", label="two\nlines \x1b[31m")
    assert command("list").splitlines()[2].startswith("1e5000  run     two lines  [31m")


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
        (["export", "bb33", "out"], "No run in"),
    ],
)
def test_a_mistake_is_named_and_deletes_nothing(cache, filled, command, arguments, message):
    assert message in command(*arguments, exits=2)
    assert len(cache.stored()) == 3


def test_verify_names_each_fault_and_prune_clears_it(cache, filled, command):
    (cache.root / "run/aa11/weights.safetensors").write_bytes(b"rotted!")
    (cache.root / "run/aa22/entry.json").write_text('{"format": 9}')
    printed = command("verify", exits=1)
    assert "aa11: weights.safetensors was altered" in printed
    assert "cache format 9" in printed
    assert "1 of 3" in printed
    command("prune")
    assert not (cache.root / ".damaged").exists()
    assert cache.stored() == [("grades", "bb33"), ("run", "aa22")]


def test_prune_deletes_only_what_is_chosen(cache, filled, command):
    (cache.root / "notes" / "mine").mkdir(parents=True)
    cache.checkpoints("cc44").save(lambda folder: None)
    assert "Would delete 3" in command("prune", "--all", "--dry-run")
    command("prune", "--older-than", "30")
    assert keys(command) == ["bb33", "aa22"]
    command("prune", "--all")
    command("verify")
    assert keys(command) == []
    assert (cache.root / "notes" / "mine").exists()
    assert cache.checkpoints("cc44").latest()
    command("prune", "--checkpoints")
    assert not cache.checkpoints("cc44").latest()


def test_weights_can_be_dropped_while_the_entry_stays(cache, filled, command):
    assert "the weights of 1 entries" in command("prune", "--weights", "--older-than", "30")
    assert keys(command, "--older-than", "30") == ["aa11"]
    assert [cache.get("run", key).has_weights for key in ("aa11", "aa22")] == [False, True]
    assert "3 of 3" in command("verify")
    assert "has no weights" in command("export", "aa11", "out", exits=2)

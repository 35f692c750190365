"""A Hugging Face folder in the commands, and tuning it with LoRA. test_peers.py compares that with PEFT."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

import tinyarith
from tests.exchange.helpers import chat_folder, edit_json
from tests.support import assert_refused, run, same_bits
from tinyarith import InputError
from tinyarith.backends.cpu.backend import CpuBackend
from tinyarith.jobs import run as jobs
from tinyarith.storage.checkpoint import load_checkpoint
from tinyarith.storage.run_folder import RunFolder
from tinyarith.tasks.recipes import make_recipe
from tinyarith.training import loop

pytest.importorskip("tokenizers")
pytest.importorskip("jinja2")
SHORT = dict(lora=2, max_steps=20, warmup_steps=1, learning_rate=0.03, eval_every=0)
END = "\x03"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return chat_folder(tmp_path_factory.mktemp("chat"), tie_embeddings=True)


@pytest.fixture(scope="module")
def tuned(files):
    (base, pairs), flags = files, [f"--{name.replace('_', '-')}={value}" for name, value in SHORT.items()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "draw_curves", lambda rows, path: path.touch())
        place = ["--runs-dir", base.parent / "runs", "--run-name=tuned", "--device=cpu", "--json"]
        assert run("train", "--init-params", base, "--task", pairs, *flags, *place).json["steps"] == 20
    return base.parent / "runs" / "tuned"


def test_the_commands_use_the_chat_template(files):
    base, pairs = files
    model = tinyarith.load(base)
    reply, raw = model.generate(f"[u]12{END}[a]", 15), model.generate("12", 15)
    assert reply != raw
    assert run("ask", "12", "--checkpoint", base, "--json").json["results"][0]["answer"] == reply
    for flags, text in (([], reply), (["--raw"], raw)):
        ran = run("generate", "12", "--checkpoint", base, "--temperature=0", "--max-tokens=15", "--json", *flags)
        assert ran.json["samples"][0]["text"] == text
    report = run("evaluate", "--checkpoint", base, "--file", pairs, "--device=cpu", "--json").json
    assert (report["total"], report["training_side"]) == (40, None)


def test_a_chat_keeps_its_roles_and_only_the_reply_is_learned(files, tmp_path):
    turns = [[("system", "1"), ("user", str(n)), ("assistant", "b")] for n in (2, 3)]
    chats = [{"messages": [dict(role=role, content=text) for role, text in each]} for each in turns]
    (tmp_path / "chats.json").write_text(json.dumps(chats), "utf-8")
    task = tinyarith.load(files[0], task=tmp_path / "chats.json").task
    batch = task.format.encode(task.gather([min(task.every_problem())]))
    assert task.format.tokenizer.decode(batch.tokens[0].tolist()) == f"[s]1{END}[u]2{END}[a]b{END}"
    assert task.format.tokenizer.decode(batch.tokens[batch.in_loss].tolist()) == f"b{END}"


def test_tuning_lowers_the_loss_and_saves_only_adapters(files, tuned):
    before, after = tinyarith.load(files[0], task=files[1]), tinyarith.load(tuned)
    held_out = after.task.held_out(99)
    assert list(held_out) == list(before.task.held_out(99))
    assert after.predictor.teacher_forced(held_out)[2] < before.predictor.teacher_forced(held_out)[2] / 2
    assert same_bits(before.weights, {name: after.weights[name] for name in before.weights})
    for file in tuned.glob("*.safetensors"):
        assert all(".lora_" in name or name.startswith("hard/") for name in load_file(file))
        assert str(tuned.parents[1]).encode() not in file.read_bytes()


def test_a_resumed_run_ends_in_the_same_bits_and_never_copies_the_base(files, tuned, tmp_path):
    start, backend = load_checkpoint(files[0]), CpuBackend(1)
    state = jobs.begin(make_recipe("pretrained", task=files[1], **SHORT), backend, start)
    loop.train(state, backend, loop.Callbacks(should_stop=lambda: True))
    assert all(state.train_state.weights[name] is weight for name, weight in start.weights.items())
    RunFolder.create(tmp_path, "half", state).close()
    folder, state = RunFolder.reopen(tmp_path / "half")
    folder.close()
    assert state.step == 1
    loop.train(state, backend, loop.Callbacks())
    assert same_bits(state.train_state.weights, load_checkpoint(tuned).weights)


def test_an_export_is_merged(tuned, tmp_path):
    assert (
        "adapter/adapter_config.json" in run("export", "--checkpoint", tuned, "--out", tmp_path, "--json").json["files"]
    )
    model, merged = tinyarith.load(tuned), tinyarith.load(tmp_path)
    tokens = [model.token_ids("12", chat=True)]
    assert [merged.token_ids("12", chat=True)] == tokens
    np.testing.assert_allclose(merged.logits(tokens), model.logits(tokens), atol=1e-4)


def test_adapters_need_their_own_base(files, tuned, tmp_path, monkeypatch):
    monkeypatch.setenv("TINYARITH_HOME", str(tmp_path))
    shared = shutil.copy(tuned / "model.safetensors", tmp_path / "shared.safetensors")
    with pytest.raises(InputError, match="folder base, and that is not at its old place"):
        tinyarith.load(shared)
    shutil.copytree(files[0], tmp_path / "base")
    model = tinyarith.load(shared)
    model.weights["final_norm.gain"] *= 2
    with pytest.raises(InputError, match=r"final_norm\.gain.* was changed"):
        model.save(tmp_path / "edited.safetensors")
    edit_json(tmp_path / "base" / "tokenizer_config.json", chat_template="{{ messages.__class__.__base__() }}")
    with pytest.raises(InputError, match="not those that it was tuned on"):
        tinyarith.load(shared)
    assert_refused(run("ask", "1", "--checkpoint", tmp_path / "base"), "unsafe")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train --init-params BASE", "name a file of them with --task"),
        ("train --init-params BASE --task PAIRS --lora 0", "add --lora"),
        ("train --init-params BASE --task PAIRS --layers 5", "it has --layers 2"),
        ("train --init-params BASE --task LONG", "has room for 24"),
        ("train --init-params TUNED --task PAIRS --lora 3", "it has --lora 2"),
        ("evaluate --checkpoint BASE", "--task or --file"),
        ("audit 1 --checkpoint TUNED", "no audit"),
        ("explore --checkpoint TUNED --out page.html", "no browser version"),
    ],
)
def test_what_cannot_be_done_is_refused(words, cause, files, tuned, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "long.tsv").write_text(f"prompt\tcompletion\n1\t2\n3\t{'4' * 20}\n", "utf-8")
    paths = dict(BASE=files[0], PAIRS=files[1], TUNED=tuned, LONG="long.tsv")
    assert_refused(run(*(paths.get(word, word) for word in words.split())), cause)

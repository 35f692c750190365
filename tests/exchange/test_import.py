"""Opening a Hugging Face folder. The folder is one that we exported: test_peers.py opens transformers' own."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tinyarith
from tests.exchange.helpers import LLAMA, edit_json, random_model
from tests.support import same_bits
from tinyarith import InputError
from tinyarith.evaluation import language_model
from tinyarith.lab import public_tokenizers

OURS = random_model(**LLAMA, kv_heads=2)
UP = "model.layers.1.mlp.up_proj.weight"


@pytest.fixture
def folder(tmp_path):
    OURS.export(tmp_path)
    return tmp_path


@pytest.fixture
def model(folder):
    pytest.importorskip("tokenizers")
    return tinyarith.load(folder)


def edit_config(folder, **changes):
    edit_json(folder / "config.json", **changes)


def edit_tensors(folder, changes):
    tensors = {name: x.copy() for name, x in load_file(folder / "model.safetensors").items()} | changes
    save_file({name: x for name, x in tensors.items() if x is not None}, folder / "model.safetensors")


def test_a_round_trip_changes_no_bit(folder):
    assert same_bits(tinyarith.load(folder).weights, OURS.weights)


def test_llama_turns_the_halves_of_a_head(folder):
    theirs = load_file(folder / "model.safetensors")["model.layers.0.self_attn.q_proj.weight"]
    assert (theirs[8:16] == OURS.weights["blocks.0.attn.qkv"].T[[8, 10, 12, 14, 9, 11, 13, 15]]).all()


def test_shards_of_bfloat16(folder):
    tensors, shard_of = load_file(folder / "model.safetensors"), {}
    for number, (name, tensor) in enumerate(tensors.items()):
        data, shard_of[name] = (tensor.view("<u4") >> 16).astype("<u2").tobytes(), f"model-{number}.safetensors"
        header = json.dumps({name: dict(dtype="BF16", shape=tensor.shape, data_offsets=[0, len(data)])}).encode()
        (folder / shard_of[name]).write_bytes(len(header).to_bytes(8, "little") + header + data)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}), "utf-8")
    tensors.clear()
    (folder / "model.safetensors").unlink()
    for name, weight in tinyarith.load(folder).weights.items():
        np.testing.assert_allclose(weight, OURS.weights[name], rtol=2**-7)
    (folder / "model-3.safetensors").unlink()
    with pytest.raises(InputError, match=r"no file .*model-3\.safetensors"):
        tinyarith.load(folder)


def test_every_norm_takes_the_folders_epsilon(folder):
    pytest.importorskip("tokenizers")
    edit_config(folder, rms_norm_eps=0.5)
    trace = tinyarith.trace("12+3", tinyarith.load(folder))
    for norm in (trace[name] for name in ("blocks.0.attn_norm", "blocks.1.mlp_norm", "final_norm")):
        rms = np.sqrt((norm["x"] ** 2).mean(-1, keepdims=True) + 0.5)
        np.testing.assert_allclose(norm["y"], norm["x"] / rms * norm["gain"], rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (dict(model_type="gpt2"), "gpt2"),
        (dict(rope_scaling={"type": "linear", "factor": 2}), "rope scaling"),
        (dict(rope_parameters={"rope_type": "llama3"}), "rope scaling"),
        (dict(rope_parameters={"rope_type": "default", "partial_rotary_factor": 0.5}), "partial_rotary_factor"),
        (dict(attention_bias=True), "attention_bias"),
        (dict(mlp_bias=True), "mlp_bias"),
        (dict(hidden_act="gelu"), "hidden_act"),
        (dict(head_dim=16), "head_dim"),
        (dict(num_key_value_heads=3), "num_key_value_heads"),
        (dict(hidden_size="32"), "hidden_size"),
        (dict(intermediate_size=7), "gate_proj.weight has shape"),
        (dict(num_hidden_layers=1), "no use for the tensor model.layers.1"),
        (dict(num_hidden_layers=10**12), "GB of memory"),
        (dict(tie_word_embeddings=True), "differs from the embedding"),
        (dict(tie_word_embeddings="false"), "true or false"),
        (dict(is_causal=False), "is_causal"),
        (dict(is_causal=None), "is_causal"),
        (dict(sliding_window=4), "sliding_window"),
        (dict(attention_chunk_size=4), "attention_chunk_size"),
        (dict(layer_types=["full_attention", "sliding_attention"]), "layer_types"),
        (dict(quantization_config={"bits": 4}), "quantization_config"),
        (dict(repetition_penalty=1.3), "repetition_penalty"),
        (dict(invented_next_year=False), "invented_next_year"),
        (dict(rope_parameters={"rope_type": "default", "hidden_size": 32}), "hidden_size"),
    ],
)
def test_a_setting_that_we_cannot_run_is_named(change, cause, folder):
    edit_config(folder, **change)
    with pytest.raises(InputError, match=cause):
        tinyarith.load(folder)


@pytest.mark.parametrize(
    "change",
    [
        dict(repetition_penalty=1.3),
        dict(suppress_tokens=[3]),
        dict(bad_words_ids=[[3]]),
        dict(forced_bos_token_id=0),
        dict(min_new_tokens=5),
        dict(num_beams=2),
        dict(stop_strings=["7"]),
        dict(eos_token_id="$"),
        dict(invented_next_year=1),
    ],
    ids=str,
)
def test_a_way_of_decoding_that_we_lack_is_named(change, folder):
    edit_json(folder / "generation_config.json", **change)
    with pytest.raises(InputError, match=next(iter(change))):
        tinyarith.load(folder)


def test_keys_that_change_nothing_are_taken(folder):
    usual = dict(repetition_penalty=1.0, suppress_tokens=None, do_sample=True, temperature=0.6, top_p=0.9)
    edit_config(folder, **usual, is_causal=True, sliding_window=4096, layer_types=["full_attention"] * 2, prefix=None)
    edit_json(folder / "generation_config.json", **usual, max_length=4096, eos_token_id=[3, 4])
    assert tinyarith.load(folder).end_tokens == [3, 4]


def test_the_end_token_of_config_json_holds_only_without_a_generation_config(folder):
    edit_config(folder, eos_token_id=5)
    (folder / "generation_config.json").write_text("{}", "utf-8")
    assert tinyarith.load(folder).end_tokens == []
    (folder / "generation_config.json").unlink()
    assert tinyarith.load(folder).end_tokens == [5]


def test_a_tied_model_may_store_only_its_head(tmp_path):
    tied = random_model(**LLAMA, tie_embeddings=True)
    tied.export(tmp_path)
    edit_tensors(tmp_path, {"lm_head.weight": tied.weights["token_embedding"], "model.embed_tokens.weight": None})
    assert same_bits(tinyarith.load(tmp_path).weights, tied.weights)


def test_a_tokenizers_own_padding_and_truncation_are_not_used(folder, monkeypatch):
    tokenizers = pytest.importorskip("tokenizers")
    padding = dict(strategy={"Fixed": 9}, direction="Right", pad_id=0, pad_type_id=0, pad_token="0")
    truncation = dict(max_length=2, strategy="LongestFirst", stride=0, direction="Right")
    path, vocabulary = folder / "tokenizer.json", {token: i for i, token in enumerate("0123456789?")}
    edit_json(path, padding=padding, truncation=truncation)
    assert tinyarith.load(folder).token_ids("1234") == [1, 2, 3, 4]

    edit_json(path, model={"type": "WordLevel", "vocab": vocabulary, "unk_token": "?"})
    hub = SimpleNamespace(from_pretrained=tokenizers.Tokenizer.from_file)
    monkeypatch.setattr(tokenizers, "Tokenizer", hub)
    assert public_tokenizers.count_tokens([str(path)]) == {str(path): {"ascii": 1, "odia": 1, "unknown": 0}}


@pytest.mark.parametrize(
    ("tensor", "cause"), [(None, "is missing"), (np.zeros(3, np.int8), "as I8"), (np.float32([np.nan]), "not finite")]
)
def test_a_bad_tensor_is_named(tensor, cause, folder):
    edit_tensors(folder, {UP: tensor})
    with pytest.raises(InputError, match=cause) as caught:
        tinyarith.load(folder)
    assert UP in str(caught.value)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_a_missing_or_damaged_file_is_named(name, spoil, folder):
    pytest.importorskip("tokenizers")
    spoil(folder / name)
    with pytest.raises(InputError, match=name):
        tinyarith.load(folder).generate("1")


def test_text_needs_the_extra_and_logits_do_not(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    model = tinyarith.load(folder)
    np.testing.assert_allclose(model.logits([[1, 2, 3]]), OURS.logits([[1, 2, 3]]), atol=1e-5)
    with pytest.raises(InputError, match=r"tinyarith\[tokenizers\]"):
        model.generate("1")


def test_it_writes_what_the_exported_model_wrote(model, monkeypatch):
    monkeypatch.setattr(language_model, "CHUNK", 3)
    text = OURS.ask("123*456").text
    assert len(set(text)) > 2 and model.generate("123*456=", len(text)) == text
    model.end_tokens = model.token_ids(end := sorted(set(text), key=text.index)[2])
    assert model.generate("123*456=", len(text)) == text.partition(end)[0]


def test_sampling_reaches_generation(model):
    first, again, other = (model.with_sampling(5.0, seed=seed).generate("1+", 20) for seed in (1, 1, 2))
    assert first == again != other and model.with_sampling(top_k=1).generate("1+", 20) == model.generate("1+", 20)


def test_hooks_reach_generation_and_traces(model):
    forced = model.with_hooks({"head": lambda logits: logits + 100 * (np.arange(17) == 7), "blocks.0.attn.probs": abs})
    assert forced.generate("1+", 3) == "777"
    trace = tinyarith.trace(["1+", "2*34"], forced)
    assert (trace.logits.argmax(-1) == 7).all() and trace["blocks.0.attn"]["probs"].shape == (2, 4, 4, 4)
    assert repr(trace).startswith("1|+\n2|*|3|4\n")


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda model: model.evaluate(10), "no task"),
        (lambda model: model.save("never.safetensors"), "no adapters"),
        (lambda model: model.generate(""), "1 to"),
        (lambda model: model.generate("hello"), "cannot encode"),
        (lambda model: model.generate("1", 10**6), "max_tokens"),
        (lambda model: model.logits([[17]]), "0 to 16"),
        (lambda model: model.logits([1, 2]), "shape"),
        (lambda model: model.logits(np.zeros((1, 10**5), int)), "too many"),
        (lambda model: tinyarith.trace("1", model)["attn"], "nearest"),
    ],
)
def test_what_makes_no_sense_says_so(use, cause, model):
    with pytest.raises(InputError, match=cause):
        use(model)


def test_a_run_folder_may_hold_a_config(folder):
    (folder / "model.safetensors").unlink()
    OURS.save(folder / "model.safetensors")
    assert tinyarith.load(folder).recipe == OURS.recipe

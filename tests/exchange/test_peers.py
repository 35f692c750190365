"""Exported and imported models against PyTorch and transformers. `.ci/peers` installs those, and runs this."""

import importlib
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import tinyarith
from benchmarks import lora
from tests.exchange.helpers import LLAMA, chat_folder, edit_json, random_model
from tests.support import NEW_BLOCK, ROOT
from tinyarith.storage import llama_settings
from tinyarith.storage.checkpoint import shipped_models

pytestmark = pytest.mark.peers
PRODUCTS = dict(task="multiply", digits="1x1-3x2")
MODELS = [
    *(dict(positions=scheme, heads=4) for scheme in ("none", "learned", "rope", "alibi", "sinusoidal+rope+alibi")),
    dict(positions="sinusoidal", width=15, heads=3),
    dict(norm="rms", kv_heads=2, heads=4, rope_base=7.0),
    dict(mlp="swiglu", layers=2),
    NEW_BLOCK,
    PRODUCTS | dict(positions="place"),
    PRODUCTS | dict(positions="place+learned", format="direct", scripts="ascii,odia,odia-bytes"),
    dict(task="any-length", positions="grid"),
    dict(task="any-length", positions="grid+rope", kv_heads=1),
    dict(task="any-length", positions="place"),
    dict(task="modadd"),
    dict(task="mine.jsonl"),
]
LLAMAS = [
    {},
    dict(task="modadd"),
    dict(task="mine.jsonl"),
    dict(kv_heads=2, tie_embeddings=True, rope_base=7.0),
    PRODUCTS | dict(scripts="ascii,odia,odia-bytes"),
]
CHAT = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"


@pytest.fixture(autouse=True)
def own_task(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("task"))
    records = [{"prompt": f'say  "{n}" , é\n', "completion": f" {n}\t୧ ."} for n in range(300)]
    Path("mine.jsonl").write_text("\n".join(map(json.dumps, records)), "utf-8")


@pytest.fixture(scope="module")
def torch():
    torch = importlib.import_module("torch")
    with torch.no_grad():
        yield torch


@pytest.fixture(scope="module")
def transformers():
    return importlib.import_module("transformers")


def assert_close(ours, theirs):
    theirs = theirs.detach().numpy()
    assert ours.shape == theirs.shape and ours.std() > 0.1
    print(f"largest difference: {abs(ours - theirs).max():.1e}")
    assert abs(ours - theirs).max() < 1e-3


def texts_of(model, count=12):
    """Each problem's text without its last token, and our logits for it."""
    for problem in model.held_out(count):
        tokens, _, _, places, *_ = model.encode([problem])
        tokens, places = tokens[:, :-1], None if places is None else places[:, :-1]
        text = model.task.format.tokenizer.decode(tokens[0])
        yield model.task.format.show(text) if model.recipe.task == "modadd" else text, model.logits(tokens, places)


def exported(model, folder):
    model.export(folder)
    return runpy.run_path(folder / "model.py")["load"]()


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_the_pytorch_file_gives_our_logits(settings, torch, tmp_path):
    model = random_model(**settings)
    theirs = exported(model, tmp_path)
    for text, logits in texts_of(model):
        assert_close(logits, theirs(theirs.encode(text)))


@pytest.mark.parametrize("name", [name for name in shipped_models() if name != "proved"])  # which is refused
def test_a_shipped_model_writes_the_same_in_pytorch(name, torch, tmp_path):
    model = tinyarith.load(name, threads=1)
    theirs, (problem,) = exported(model, tmp_path), model.task.sample()[:1]
    for text, logits in texts_of(model):
        assert_close(logits, theirs(theirs.encode(text)))
    assert theirs.generate(**theirs.c.example) == model.ask(problem).text.removesuffix(".")  # which ends any-length


def test_the_pytorch_file_runs_without_tinyarith(tmp_path):
    tinyarith.load().export(tmp_path / "out")
    script = "import runpy, sys; sys.modules['tinyarith'] = None; runpy.run_path('out/model.py', run_name='__main__')"
    ran = subprocess.run([sys.executable, "-c", script, "478+065=", "4"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout == "478+065= -> 3450\n", ran.stderr


@pytest.mark.parametrize("settings", LLAMAS, ids=str)
def test_transformers_opens_an_export(settings, torch, transformers, tmp_path):
    model = random_model(**LLAMA | settings)
    model.export(tmp_path)
    theirs, loading = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, output_loading_info=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert not any(loading.values()) and len(tokenizer) == model.config.vocab_size
    for text, logits in texts_of(model):
        inputs = tokenizer(text, return_tensors="pt")
        assert tokenizer.decode(inputs.input_ids[0]) == text
        assert_close(logits, theirs(**inputs).logits)


@pytest.mark.parametrize("settings", [*LLAMAS, dict(format="carry"), dict(task="any-length")], ids=str)
def test_batches_and_pipelines_write_what_we_write_with_no_settings(settings, torch, transformers, tmp_path):
    model = random_model(**LLAMA | settings)
    standalone, format = exported(model, tmp_path), model.task.format
    problems = list(model.held_out(3))
    prompts = [standalone.decode(torch.tensor(format.tokenizer.encode(format.prompt(x)))) for x in problems]
    room = json.loads((tmp_path / "generation_config.json").read_text("utf-8"))["max_new_tokens"]
    assert room >= max(len(format.working(problem)) for problem in problems)
    if room > 60:  # since a random model never ends
        edit_json(tmp_path / "generation_config.json", max_new_tokens=(room := 60))
    pipeline = transformers.pipeline("text-generation", tmp_path.as_posix())
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    ours = [standalone.generate(prompt, room) for prompt in prompts]
    ours = [tokenizer.decode(tokenizer(text).input_ids, skip_special_tokens=True) for text in ours]  # less any pad

    inputs = tokenizer(prompts, padding=True, return_tensors="pt")
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    written = theirs.generate(**inputs)[:, inputs.input_ids.shape[1] :]
    assert tokenizer.batch_decode(written, skip_special_tokens=True) == ours
    assert [x[0]["generated_text"] for x in pipeline(prompts, batch_size=3, return_full_text=False)] == ours


@pytest.mark.parametrize(
    "change", [dict(norm="scale"), dict(mlp="relu"), dict(positions=["rope", "fire"]), dict(loops=2)], ids=str
)
def test_the_pytorch_file_refuses_what_it_does_not_compute(change, torch, tmp_path):
    random_model(positions="rope").export(tmp_path)
    edit_json(tmp_path / "model.json", **change)
    with pytest.raises(ValueError, match=r"'(scale|relu|fire|loops)', which this file does not compute"):
        runpy.run_path(tmp_path / "model.py")["load"]()


def test_every_default_of_transformers_is_taken(transformers, tmp_path):
    random_model(**LLAMA).export(tmp_path)
    defaults = transformers.GenerationConfig._get_default_generation_params()
    usual = {name: value for name, value in defaults.items() if not re.search("assistant|lookbehind", name)}
    edit_json(tmp_path / "config.json", **transformers.AutoConfig.from_pretrained(tmp_path).to_dict())
    edit_json(tmp_path / "generation_config.json", **transformers.GenerationConfig().to_dict() | usual)
    assert tinyarith.load(tmp_path).generate("1+", 2)


def test_the_keys_that_we_pass_over_change_nothing_in_transformers(torch, transformers, tmp_path):
    random_model(**LLAMA).export(tmp_path)
    sampling = dict(temperature=9.0, top_k=2, top_p=0.1, min_p=0.9, typical_p=0.1, epsilon_cutoff=0.5, eta_cutoff=0.5)
    decoding = sampling | dict(length_penalty=9.0, early_stopping=True, renormalize_logits=True, bos_token_id=1)
    others = dict(attention_dropout=0.5, pretraining_tp=2, is_decoder=False, chunk_size_feed_forward=1, use_cache=False)
    assert (decoding | others).keys() <= llama_settings.HARMLESS
    edit_json(tmp_path / "config.json", **others, sliding_window=4096, pad_token_id=1)
    edit_json(tmp_path / "generation_config.json", **decoding)
    written = transformers.pipeline("text-generation", tmp_path.as_posix())("123*456=", max_new_tokens=20)
    assert written[0]["generated_text"] == "123*456=" + tinyarith.load(tmp_path).generate("123*456=", 20).replace(
        " ", ""
    )


def test_a_tied_llama_may_store_only_its_head(torch, transformers, tmp_path):
    random_model(**LLAMA, tie_embeddings=True).export(tmp_path)
    tensors = {name: x.copy() for name, x in load_file(tmp_path / "model.safetensors").items()}
    tensors["lm_head.weight"] = tensors.pop("model.embed_tokens.weight")
    save_file(tensors, tmp_path / "model.safetensors", {"format": "pt"})
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    assert_close(tinyarith.load(tmp_path).logits([[1, 2, 3]]), theirs(torch.tensor([[1, 2, 3]])).logits)


@pytest.mark.parametrize(
    ("dtype", "tied", "shard"), [("bfloat16", True, "1GB"), ("float16", False, "20KB"), ("float32", False, "1GB")]
)
def test_we_run_a_random_llama(dtype, tied, shard, torch, transformers, tmp_path):
    torch.manual_seed(0)
    sizes = dict(vocab_size=50, hidden_size=48, intermediate_size=70, num_hidden_layers=2, num_attention_heads=6)
    others = dict(num_key_value_heads=2, rms_norm_eps=0.01, rope_theta=500.0, tie_word_embeddings=tied)
    made = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, **others))
    for weight in made.parameters():
        weight += 0.2 * torch.randn_like(weight)
    made.to(getattr(torch, dtype)).save_pretrained(tmp_path, max_shard_size=shard)
    assert (len(list(tmp_path.glob("*.safetensors"))) > 1) == (shard == "20KB")
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    tokens = torch.randint(50, (3, 40))
    assert_close(tinyarith.load(tmp_path).logits(tokens.numpy()), theirs(tokens).logits)


@pytest.mark.parametrize("tied", [True, False])
def test_lora_agrees_with_peft_and_its_export_opens(tied, torch, transformers, tmp_path):
    base, pairs = chat_folder(tmp_path, tie_embeddings=tied)
    ours = lora.Ours(base, 1, pairs)
    theirs, batch = lora.Theirs(base, 1, *ours.adapters()), ours.batch(1)
    with torch.enable_grad():
        assert ours.step(batch, 1) == pytest.approx(theirs.step(batch, 1), abs=lora.TOLERANCE)
    assert lora.largest_gap(ours.gradients(), theirs.gradients()) < lora.TOLERANCE

    model = tinyarith.from_weights(ours.recipe, ours.trainer.state.weights)
    model.export(tmp_path / "out")
    tokenizer, chat = transformers.AutoTokenizer.from_pretrained(tmp_path / "out"), [dict(role="user", content="12")]
    tokens = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt").input_ids
    assert tokens.tolist() == [model.token_ids("12", chat=True)]
    load, logits = transformers.AutoModelForCausalLM.from_pretrained, model.logits(tokens.numpy())
    assert abs(logits - load(base)(tokens).logits.numpy()).max() > 0.01
    assert_close(logits, load(tmp_path / "out")(tokens).logits)
    adapted = importlib.import_module("peft").PeftModel.from_pretrained(load(base), tmp_path / "out" / "adapter")
    assert_close(logits, adapted(tokens).logits)


def smollm2_folder():
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.safetensors"])
    except OSError as error:  # which the client's errors for no network and for no such model both are
        pytest.skip(f"SmolLM2 cannot be downloaded: {error}")


def test_we_run_and_trace_smollm2(torch, transformers):
    folder = smollm2_folder()
    model, tokenizer = tinyarith.load(folder), transformers.AutoTokenizer.from_pretrained(folder)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    inputs, trace = tokenizer(CHAT, return_tensors="pt"), tinyarith.trace(CHAT, model)
    found = theirs(**inputs, output_attentions=True)
    assert trace.tokens.tolist() == inputs.input_ids.tolist()
    assert_close(trace.logits, found.logits)
    assert_close(trace["blocks.17.attn"]["probs"], found.attentions[17])
    written = theirs.generate(**inputs, max_new_tokens=12, do_sample=False)[0, np.size(trace.tokens) :]
    assert model.generate(CHAT, 12) == tokenizer.decode(written, skip_special_tokens=True)
    assert "Paris" in tokenizer.decode(written)
    templated = tokenizer.apply_chat_template([dict(role="user", content="Hi")], add_generation_prompt=True)
    assert model.token_ids("Hi", chat=True) == templated.input_ids


def output_of_lesson(name, folder):
    command = [sys.executable, ROOT / "lessons" / name]
    ran = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def test_the_autograd_lesson_agrees_with_pytorch(torch, tmp_path):
    assert re.search(r"largest gap in any gradient is \d", output_of_lesson("18_autograd_and_pytorch.py", tmp_path))


def test_the_last_lesson_holds_its_contest_with_smollm2(tmp_path):
    smollm2_folder()
    assert "SmolLM2, 3 by 3 digits: 0 of 10" in output_of_lesson("24_bpe_and_a_pretrained_model.py", tmp_path)

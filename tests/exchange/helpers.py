import json

import numpy as np

from tests.support import untrained
from tinyarith.backends.base import Backend
from tinyarith.evaluation.model import Model
from tinyarith.storage.tensor_file import write_tensors

LLAMA = dict(norm="rms", mlp="swiglu", positions="rope", layers=2, width=32, heads=4)
OWN_FORMAT = "def working(a, op, b): return str(a * b)\ndef read(op, written): return int(written)\n"


def random_model(**settings):
    """Fresh gains are all 1 and fresh biases all 0, which would hide a mix-up."""
    checkpoint, rng = untrained(**settings), np.random.default_rng(0)
    for name, weight in checkpoint.weights.items():
        weight += (0.02 if name.endswith("attn.bias") else 0.15) * rng.standard_normal(weight.shape, np.float32)
    return Model(checkpoint, Backend())


def save_as_is(path, checkpoint, **settings):
    """A file as an earlier or a later release might write it."""
    recipe = json.dumps(checkpoint.recipe.settings() | settings)
    write_tensors(path, checkpoint.weights, {"recipe": recipe, "step": "0"})
    return path


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | changes), "utf-8")


TEMPLATE = (
    "{% for m in messages %}\n[{{ m.role[0] }}]{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}[a]{% endif %}"
)


def chat_folder(place, **settings):
    """A random Llama with a chat template, and a file of pairs for it. Each character is a token."""
    pairs, folder = place / "pairs.jsonl", place / "base"
    records = [{"prompt": f"{n}[sua]", "completion": "ab"[n % 2]} for n in range(40)]
    pairs.write_text("\n".join(map(json.dumps, records)), "utf-8")
    random_model(**LLAMA | dict(task=pairs, kv_heads=2) | settings).export(folder)
    edit_json(folder / "config.json", max_position_embeddings=24, rms_norm_eps=0.01)
    edit_json(folder / "tokenizer_config.json", chat_template=TEMPLATE)
    return folder, pairs

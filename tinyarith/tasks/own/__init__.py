"""A task of the user's own: prompts and completions, from a data file or from a generator."""

from tinyarith.tasks.own.task import OwnPairs

TASK = OwnPairs
DEFAULTS = dict(format="text", split="ordered", held_out_share=0.1)
PRESETS = {
    "own-task": dict(layers=2, batch_size=32, max_steps=2000, warmup_steps=100, eval_every=100, eval_samples=500),
    # For a Hugging Face model, whose steps take seconds, and whose answers take about one each.
    "pretrained": dict(lora=8, batch_size=8, max_steps=200, warmup_steps=10, learning_rate=2e-3, floor_share=0.05)
    | dict(weight_decay=0.0, eval_every=100, eval_samples=16, final_exact_n=100, save_every=20),
}

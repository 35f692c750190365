"""A task of the user's own: prompts and completions, from a data file or from a generator."""

from tinyarith.tasks.own.task import OwnPairs

TASK = OwnPairs
DEFAULTS = dict(format="text", split="ordered", held_out_share=0.1)
PRESETS = {
    "own-task": dict(layers=2, batch_size=32, max_steps=2000, warmup_steps=100, eval_every=100, eval_samples=500)
}

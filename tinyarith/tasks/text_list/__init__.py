"""A user's list, such as one of names. The model learns to write further items."""

from tinyarith.tasks.text_list.task import TextList

TASK = TextList
DEFAULTS = dict(format="plain", split="ordered", held_out_share=0.1)
PRESETS = {"list": dict(layers=2, batch_size=32, max_steps=2000, warmup_steps=100, eval_every=200, weight_decay=0.1)}

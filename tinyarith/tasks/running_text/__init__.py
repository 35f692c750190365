"""A user's running text, such as a book. The model learns to continue it."""

from typing import Any

from tinyarith.tasks.running_text.task import RunningText

TASK = RunningText
DEFAULTS = dict(format="plain", split="ordered", held_out_share=0.1)

# The size of the run that nanoGPT suggests for a CPU.
_SIZE: dict[str, Any] = dict(layers=4, width=128, heads=4, batch_size=12, max_steps=2000)
_SIZE |= dict(warmup_steps=100, weight_decay=0.1, beta2=0.99, eval_every=250, eval_samples=240)
PRESETS = {
    "text": _SIZE | dict(learning_rate=2e-3, floor_share=0.05),
    "nanogpt": _SIZE
    | dict(positions="learned", tie_embeddings=True, init="normal-0.02", learning_rate=1e-3, floor_share=0.1),
}

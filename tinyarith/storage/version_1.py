"""What a version 1 checkpoint, run folder or study record means by a key that it does not have.

Never change a value here: a stored model would be rebuilt wrongly, and a record would be taken for that of another
recipe. A new setting is added with the value that gives the behaviour from before it existed.
"""

from typing import Any

MISSING_SETTINGS: dict[str, Any] = (
    dict(preset="quick", task="five-ops", format="worked", format_version=1, format_fingerprint="", task_header=None)
    | dict(split="mirror", held_out_share=0.02, replay_share=0.3, op_probs=(8.0, 8.0, 20.0, 12.0, 12.0))
    | dict(operands="varied", largest_operand=999, edge_case_prob=0.0)
    | dict(digits="3x3", scripts="ascii", pool=0, hold_out_digit=None, mirrored=False)
    | dict(sub_skill="", sub_skill_share=0.25, sum_digits=10, product_digits=5, dividend_digits=5)
    | dict(divisor_digits=4, hard_share=0.6, crowding=24, modulus=41, generate=100_000)
    | dict(seed=0, layers=3, width=64, heads=4, positions="learned+rope", rope_base=100.0, init="fan-in")
    | dict(norm="layer", mlp="gelu", kv_heads=None, tie_embeddings=False)
    | dict(batch_size=60, group_size=0, max_steps=6000, warmup_steps=200, optimizer="adamw", learning_rate=4e-3)
    | dict(floor_share=0.005, beta1=0.9, beta2=0.98, epsilon=1e-8, weight_decay=0.02, decay_everything=False)
    | dict(clip_norm=1.0, target_accuracy=None, min_steps=0, eval_every=500, eval_samples=1000, final_exact_n=20_000)
    | dict(save_every=500, task_path="", init_params=None, own_ops=(), changed_ops=None)
    | dict(loss="", loss_fingerprint="")
    | dict(loops=1, dropout=0.0, block_shapes=None, block_settings="", ops_fingerprint="")
    | dict(lora=0, mlp_width=None, rms_eps=None)
    | dict(read_as=None, prompt_field=None, completion_field=None, header=None, quoted=None, sheet=None, context=64)
)
MISSING_RUN_STATE: dict[str, Any] = dict(seconds=0.0, reached_target=False, loss_scale=None, options={})

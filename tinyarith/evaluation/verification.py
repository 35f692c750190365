"""A faster way to get greedy answers: check the right working in one forward pass, and decode only if that fails.

If a model's likeliest token is the working's next one at every position, decoding would write just that working. So
this tells what the model writes on its own, and gives it no help.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from tinyarith.data.batch import Prompts
from tinyarith.data.problems import Ints, Problems
from tinyarith.evaluation.model import Model
from tinyarith.evaluation.scoring import Answers, Predictor, in_parts
from tinyarith.model import transformer
from tinyarith.model.block import Span
from tinyarith.model.decoding import Decoded
from tinyarith.ops import kv_cache

ROWS = 1000  # in one job
TOKENS_PER_ROW = 8  # in one pass, for each row that the back end would decode at once
OWN_TOKENS = 2  # before its last digit and its =, a prompt is shared by ten problems in a row
NEAR_TIE = 1e-3  # one pass rounds differently from decoding, so a lead this small is left to decoding


def can_verify(model: Model) -> bool:
    """Whether one pass can stand in for decoding. With hooks, a student's ops or a user's format, it might not."""
    return model.backend.device == "cpu" and not (model.hooks or model.backend.own_ops or model.recipe.format_file)


def verified_answers(predictor: Predictor, problems: Problems, on_progress: Callable[[int], object]) -> Answers:
    """The same answers as `predictor.answer` gives."""
    format = predictor.recipe.data.format
    jobs = [part for group in format.prompts(problems) for part in in_parts(group, ROWS)]
    texts, answers = format.encode(problems).tokens, Answers.blank(len(problems), jobs, format.answer_type)
    departs = np.ones(len(problems), bool)
    picks = predictor.backend.map(partial(_picks, predictor, texts), jobs)
    for job, (tokens, margins) in zip(jobs, picks, strict=True):
        rows, working = job.rows, texts[job.rows, job.tokens.shape[1] :][:, : job.steps]
        departs[rows] = ~((tokens == working) & (margins > NEAR_TIE)).all(1)
        answers.put(rows, tokens, margins, *format.read_tokens(problems.op[rows], tokens))
        on_progress(len(rows) - int(departs[rows].sum()))
    if departs.any():
        decoded = predictor.answer(problems[departs], on_progress)
        answers.put(np.flatnonzero(departs), decoded.tokens, decoded.margins, decoded.values, decoded.readable)
    return answers


def _picks(predictor: Predictor, texts: Ints, job: Prompts) -> Decoded:
    """The model's choice at each position of the workings, given the right text before it."""
    ops, config, w = predictor.ops, predictor.recipe.model_config, predictor.weights
    prompt_length = job.tokens.shape[1]
    text, shared = texts[job.rows, : prompt_length + job.steps - 1], prompt_length - OWN_TOKENS

    # The keys and values of each distinct opening are worked out once.
    openings, opening_of = np.unique(text[:, :shared], axis=0, return_inverse=True)
    known = [kv_cache.new(w["blocks.0.attn.qkv"], len(openings), shared) for _ in range(config.depth)]
    transformer.forward(ops, config, w, openings, Span(shared - 1), caches=known)

    picks, at_once = [], max(1, TOKENS_PER_ROW * predictor.backend.decode_rows(config) // (text.shape[1] - shared))
    for start in range(0, len(text), at_once):
        part, caches = text[start : start + at_once], []
        for each in known:
            caches.append(np.empty((*part.shape, each.shape[2]), each.dtype))
            caches[-1][:, :shared] = each[opening_of.ravel()[start : start + at_once]]
        logits, _ = transformer.forward(ops, config, w, part[:, shared:], Span(OWN_TOKENS - 1, shared), caches=caches)
        picks.append(ops.pick(logits))
    return Decoded(*map(np.vstack, zip(*picks, strict=True)))

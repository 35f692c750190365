"""What the tasks share that are worked by a method."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from tinyarith.data.micro_batches import MicroBatch
from tinyarith.data.task import Task, task_setting
from tinyarith.errors import InputError
from tinyarith.methods.fields import EQUALS, PROMPT_FIELDS
from tinyarith.methods.format import MethodFormat
from tinyarith.ops.arrays import array_module
from tinyarith.ops.cross_entropy import Losses
from tinyarith.ops.table import OpTable
from tinyarith.training.losses import Term, Values
from tinyarith.util.settings import NOT_NEGATIVE

MOST_TOKENS = 20_000_000  # in one problem's text
PROBS = "blocks.0.attn.probs"
EPS = 1e-4
EQUALS_FIELD = PROMPT_FIELDS.index(EQUALS)


@dataclass(frozen=True)
class SparseAttention(Term):
    """A penalty for each square that a token reads, other than its own and the = sign, where an idle head can rest.

        use  = probs, summed over the heads
        loss = strength * sum of (sqrt(use + EPS) - sqrt(EPS)) over the other keys

    The square root is steepest near 0. So it costs little to read a square more, and much to read one at all.
    The batch's labels say which tokens pay. A field is spared until it is learned, or the model would give squares up
    before it had found what they are for.
    """

    strength: float
    name, reads, reads_prompt = "sparse_attention", (PROBS,), False

    def loss_and_gradients(self, ops: OpTable, values: Values, batch: MicroBatch) -> tuple[Losses, Values]:
        xp, (B, H, Q, T) = array_module(values[PROBS]), values[PROBS].shape
        assert batch.places is not None
        others = ~xp.eye(Q, T, T - Q, dtype=bool) & (batch.places[:, None, :, 0] != EQUALS_FIELD)  # (B, Q, T)
        if batch.labels is not None:
            others &= batch.labels[:, T - Q :, None]
        root = xp.sqrt(values[PROBS].sum(1) + EPS)  # (B, Q, T)
        by_token = self.strength * (others * (root - EPS**0.5)).sum(-1)  # (B, Q)
        duse = self.strength * batch.loss_weights[:, :, None] * others / (2 * root)  # (B, Q, T)
        dprobs = xp.broadcast_to(duse[:, None], (B, H, Q, T))
        return Losses((batch.loss_weights * by_token).sum(), by_token), {PROBS: dprobs}


@dataclass(frozen=True, kw_only=True)
class MethodTask(Task):
    sparsity: float = task_setting(0.07, NOT_NEGATIVE, "the strength of the penalty for each square that is read")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.positions != "local":
            raise InputError(f"a method is learned with --positions local, and not {self.positions}")
        self.check_split("mirror", "ordered")

    @property
    @abstractmethod
    def format(self) -> MethodFormat: ...

    @property
    def loss_terms(self) -> tuple[Term, ...]:
        return (SparseAttention(self.sparsity),) if self.sparsity else ()

    def check_length(self, problem: Any) -> None:
        operation, operands = self.format.example(problem)
        if (tokens := sum(map(len, operands)) + 2 + operation.most_tokens(*map(len, operands))) > MOST_TOKENS:
            raise InputError(
                f"{problem.folded} is too long: its text could take {tokens:,} tokens, and the limit is {MOST_TOKENS:,}"
            )

"""The batches of a run. Each step draws from a generator seeded by the seed and the step, so a run repeats."""

import math
from typing import TYPE_CHECKING

import numpy as np

from tinyarith.data.batch import Batch
from tinyarith.data.problems import Problems
from tinyarith.data.replay import ROUND, HardProblems

if TYPE_CHECKING:
    from tinyarith.training.recipe import Recipe
    from tinyarith.training.trainer import StepReport


def draw_batch(recipe: "Recipe", hard: HardProblems, step: int) -> tuple[Problems, Batch]:
    rng, task = np.random.default_rng([recipe.seed, step]), recipe.data
    stage = task.curriculum.stage_at(step, recipe.max_steps)
    problems = task.draw_at(stage, recipe.batch_size, rng)
    if recipe.replay_share:
        hard.mix_into(problems, recipe.replay_share, task, rng)
    return problems, labelled(recipe, problems, task.format.at_stage(stage).encode(problems, rng))


def labelled(recipe: "Recipe", problems: Problems, batch: Batch) -> Batch:
    labels = {term.name: term.labels(problems, batch) for term in recipe.further_terms}
    return batch._replace(term_labels={name: x for name, x in labels.items() if x is not None} or None)


class Sampler:
    """Draws batches, and learns from each step's losses which problems to replay."""

    def __init__(self, recipe: "Recipe", hard: HardProblems) -> None:
        self.recipe, self.hard = recipe, hard
        self._drawn: dict[int, tuple[Problems, Batch]] = {}
        self.metrics: dict[str, float] = {}  # of the last batch, for the log
        self.is_done = False  # a sampler that knows there is nothing left to learn may end the run
        self._unread: list[tuple[int, Problems, Batch, StepReport]] = []

    def draw(self, step: int) -> tuple[Problems, Batch]:
        """The batches up to the replay pool's next change are drawn together, which takes half as long."""
        if step not in self._drawn:
            last = min(math.ceil(step / ROUND) * ROUND, self.recipe.max_steps)
            self._drawn = {each: draw_batch(self.recipe, self.hard, each) for each in range(step, last + 1)}
        return self._drawn.pop(step)

    def note(self, step: int, problems: Problems, batch: Batch, report: "StepReport") -> None:
        """Reading a report waits for the GPU, so that is put off until the replay pool is due to change."""
        if self.recipe.replay_share:
            self._unread.append((step, problems, batch, report))
        if step % ROUND == 0:
            self.read_reports()

    def read_reports(self) -> None:
        for step, problems, batch, report in self._unread:
            self.hard.note(step, problems, (report.token_losses * batch.in_accuracy).max(1))
        self._unread.clear()

    def close(self) -> None:
        """Release whatever the sampler started."""

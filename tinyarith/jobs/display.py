"""What a person sees of a training run, all on stderr."""

import sys
import time

from tinyarith.evaluation.scoring import percent
from tinyarith.storage.run_folder import Metrics
from tinyarith.training.state import RunState
from tinyarith.training.trainer import StepReport
from tinyarith.util.progress import duration, progress_bar

SLOW_SECONDS = 2 * 3600


class TrainingProgress:
    def __init__(self, state: RunState, device: str, shown: bool) -> None:
        self.shown, self.steps, self.first = shown, state.recipe.max_steps, state.step
        self.bar = progress_bar(self.steps, "training", "step", shown, initial=state.step)
        self.started = time.perf_counter()
        self.pace_judged = device != "cpu"

    def on_step(self, step: int, report: StepReport) -> None:
        self.bar.update()
        elapsed = time.perf_counter() - self.started
        if not self.pace_judged and elapsed > 10:
            self.pace_judged = True
            left = elapsed / (step - self.first) * (self.steps - step)
            if left > SLOW_SECONDS:
                self._say(
                    f"warning: at this pace the run needs about {duration(left)} on this CPU. "
                    "Use a GPU (--device gpu), or --preset quick-muon, which takes about a minute."
                )

    def on_metrics(self, row: Metrics) -> None:
        # In learning from reward, the loss stays near 0 however well the run goes.
        headline = f"reward {row['reward']:.3f}" if "reward" in row else f"loss {row['loss']:.4f}"
        self.bar.set_postfix_str(headline, refresh=False)
        if "squares" in row:
            self._say(f"step {row['step']:>5}  {headline}  the fields read {row['squares']} squares in all")
        if "cases" in row:
            wrong = f"{row['wrong_cases']:,} of {row['cases']:,} cases are wrong"
            self._say(f"step {row['step']:>5}  {headline}  {wrong}, and the least margin is {row['least_margin']:.2f}")
        if "train_loss" in row:
            losses = f"{row['train_loss']:.4f} on training text, {row['held_out_loss']:.4f} held out"
            self._say(f"step {row['step']:>5}  loss {losses}")
        if "by_op" in row:
            by_op = "  ".join(f"{op} {count['correct']}/{count['total']}" for op, count in row["by_op"].items())
            exact, tokens = percent(row["correct"], row["total"]), percent(row["right_tokens"], row["tokens"])
            trained = percent(int(row["train_accuracy"] * 10**4 + 1e-6), 10**4)
            line = f"step {row['step']:>5}  {headline}  training {trained}"
            self._say(f"{line}  held out: tokens {tokens}  exact {exact}  {by_op}".rstrip())

    def close(self) -> None:
        self.bar.close()

    def _say(self, line: str) -> None:
        if self.shown:
            self.bar.write(line, file=sys.stderr)

"""What a person sees of long work, all on stderr."""

import sys
import time
from typing import Any

from tinyarith.training.run_folder import Metrics
from tinyarith.training.scoring import percent
from tinyarith.training.state import RunState

SLOW_SECONDS = 2 * 3600


def progress_bar(total: int | None, label: str, unit: str, shown: bool = True, **options: Any) -> Any:
    # The text bar works in a notebook too, with no widgets. Imported late, since `ask` needs none.
    from tqdm import tqdm

    redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
    options |= {"mininterval": 0.2 if redraws else 10, "dynamic_ncols": True, "smoothing": 0.05}
    if not options.get("leave", True):
        options["delay"] = 2  # brief work, and work that is refused, shows no bar
    return tqdm(total=total, desc=label, unit=unit, disable=not shown, file=sys.stderr, **options)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"


class TrainingProgress:
    def __init__(self, state: RunState, device: str, shown: bool) -> None:
        self.shown, self.steps, self.first = shown, state.recipe.max_steps, state.step
        self.bar = progress_bar(self.steps, "training", "step", shown, initial=state.step)
        self.started = time.perf_counter()
        self.pace_judged = device != "cpu"

    def on_step(self, step: int, loss: float) -> None:
        self.bar.set_postfix_str(f"loss {loss:.4f}", refresh=False)
        self.bar.update()
        elapsed = time.perf_counter() - self.started
        if not self.pace_judged and elapsed > 10:
            self.pace_judged = True
            left = elapsed / (step - self.first) * (self.steps - step)
            if left > SLOW_SECONDS:
                self._say(
                    f"warning: at this pace the run needs about {duration(left)} on this CPU. "
                    "Use a GPU (--device gpu), or --preset quick, which takes minutes."
                )

    def on_metrics(self, row: Metrics) -> None:
        if "by_op" in row:
            by_op = "  ".join(f"{op} {count['correct']}/{count['total']}" for op, count in row["by_op"].items())
            exact, tokens = percent(row["correct"], row["total"]), percent(row["right_tokens"], row["tokens"])
            self._say(f"step {row['step']:>5}  loss {row['loss']:.4f}  tokens {tokens}  exact {exact}  {by_op}")

    def close(self) -> None:
        self.bar.close()

    def _say(self, line: str) -> None:
        if self.shown:
            self.bar.write(line, file=sys.stderr)

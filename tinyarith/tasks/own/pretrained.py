"""A user's pairs, for a model from a Hugging Face folder. That model is the base, which LoRA leaves as it is."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from tinyarith.data.text.problems import TextProblem, TextProblems
from tinyarith.errors import InputError, MissingDataError
from tinyarith.tasks.own.chat_format import ChatFormat
from tinyarith.tasks.own.task import OwnPairs
from tinyarith.tasks.own.task_file import TaskFile
from tinyarith.training.recipe import MODEL_SHAPE, Recipe

if TYPE_CHECKING:
    from tinyarith.storage.pretrained import Base

PRETRAINED = "pretrained"  # the preset
_MEASURED = 100  # of the longest examples, to find how many tokens a line may have


@dataclass(frozen=True, kw_only=True)
class PretrainedPairs(OwnPairs):
    """A model that has not been tuned has no file, and so an empty `task_path`."""

    base: "Base" = field(repr=False, compare=False)

    @cached_property
    def format(self) -> ChatFormat:
        positions = self.base.config.max_length
        return ChatFormat(self.layout, self.base.tokenizer, positions, self.task_header.get("longest_line", positions))

    @cached_property
    def file(self) -> TaskFile:
        if not self.task_path:
            raise MissingDataError("a Hugging Face model has no task of its own: name examples with --task or --file")
        return super().file

    @property
    def description(self) -> str:
        return super().description if self.task_path else "general text"

    def is_familiar(self, problem: TextProblem) -> bool:
        return True

    def sample(self) -> TextProblems:
        return TextProblems([TextProblem("1", ("1",))])


def with_base(recipe: Recipe, base: "Base") -> Recipe:
    """The recipe, with the shape and the tokenizer of this model."""
    if not isinstance(recipe.data, OwnPairs):
        raise InputError("a Hugging Face model takes prompts with their completions: name a file of them with --task")
    shape = {name: getattr(base.config, name) for name in MODEL_SHAPE if name != "lora"}
    return replace(recipe, task_type=PretrainedPairs, task_settings=recipe.task_settings | {"base": base}, **shape)


def ready_to_tune(recipe: Recipe, base: "Base") -> Recipe:
    """The same, for a new run. Its header says which base its checkpoints need."""
    task = (recipe := with_base(recipe, base)).data
    assert isinstance(task, PretrainedPairs)
    if not recipe.lora:
        raise InputError("a Hugging Face model is tuned with LoRA: add --lora 8")
    if recipe.group_size or recipe.loss:
        raise InputError("a Hugging Face model is tuned on completions alone, with no --group-size and no --loss")
    if not base.tokenizer.end_tokens:
        raise InputError(f"{base.folder} names no eos_token_id, so it cannot learn where a completion ends")
    # A token has a byte at least, so only an example of many bytes can be too long.
    examples = [(len((x.prompt + each).encode()), x, each) for x in task.file.problems for each in x.completions]
    count = max(_MEASURED, sum(2 * size > base.config.max_length for size, _, _ in examples))
    longest = sorted(examples, key=lambda example: -example[0])[:count]
    lengths = task.format.encode(TextProblems(x._replace(completions=(each,)) for _, x, each in longest)).lengths
    header = {"base": base.folder.name, "base_fingerprint": base.fingerprint, "longest_line": int(lengths.max())}
    return recipe.with_task_settings(task_header=task.task_header | header)

"""A task with a curriculum: the parity of five bits among twenty. The brief gives the rules."""

BITS, CHOSEN = 20, (1, 4, 8, 13, 17)  # positions count from 0, at the left
STAGES = [0]  # the share of the run that has gone when each stage begins


def chance_of_odd(ones):
    """Of all the prompts with this many ones, the share whose answer is 1."""
    raise NotImplementedError


def fair_prompts(count, rng, trained):
    """A list of `count` different prompts, each drawn by fair coins from `rng`, and none in the set `trained`."""
    raise NotImplementedError


def examples(rng):
    """Yield (prompt, completion) pairs for ever. `rng` is a random.Random."""
    raise NotImplementedError


def first_stage(prompt):
    """The stage from which training draws this prompt, counting from 0."""
    raise NotImplementedError

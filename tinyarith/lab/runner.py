"""Running studies: find the runs that have no record yet, train them, and take their measures."""

import time
from collections.abc import Callable, Container, Generator, Iterable
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tinyarith.backends.base import Backend
from tinyarith.data.replay import HardProblems
from tinyarith.data.sampler import draw_batch
from tinyarith.evaluation.model import Model
from tinyarith.jobs.run import begin, run
from tinyarith.lab.executors import Finished
from tinyarith.lab.fingerprints import fingerprint, is_current
from tinyarith.lab.measures import EXACT, Measure
from tinyarith.lab.own_ops import backend_of
from tinyarith.lab.records import Record, Records, key_of, run_name
from tinyarith.lab.study import Study
from tinyarith.model.weights import count_parameters
from tinyarith.storage.checkpoint import Checkpoint, load_checkpoint, stored_settings
from tinyarith.training.recipe import Recipe
from tinyarith.util.atomic_write import latest
from tinyarith.util.shell import cut_paths

TIMED_STEPS = 5
Execute = Callable[..., Finished]


@dataclass
class Job:
    """One run, which several rows and several studies may share."""

    key: str
    title: str
    recipe: Recipe
    measures: dict[str, Measure] = field(default_factory=dict)
    name: str = ""  # of its record's file


class Plan(NamedTuple):
    total: int
    to_train: list[Job]
    to_measure: list[Job]  # trained already, for a study that measured other things
    to_check: list[Job]  # finished, with their weights at hand
    outdated: set[str]  # the keys of those to train that have a record, from code that computed something else


def plan(studies: Iterable[Study], scale: str, seeds: int, records: Records) -> Plan:
    jobs: dict[str, Job] = {}
    for study in studies:
        for row in study.rows:
            for seed in range(seeds):
                recipe = study.recipe(row, scale, seed)
                key = key_of(recipe.settings())
                title, name = f"{study.name}: {row.label}, seed {seed}", run_name(study.name, scale, row.label, seed)
                job = jobs.setdefault(key, Job(key, title, recipe, name=name))
                job.measures |= {each.name: each for each in (row.measure, *row.also_measure, *study.also_measure)}
    found = Plan(len(jobs), [], [], [], set())
    for key, job in jobs.items():
        record = records.get(key) or {}
        has_weights = "curve" in record and records.weights_path(key).exists()
        if "curve" in record and not is_current(record, job.recipe):
            found.outdated.add(key)
            found.to_train.append(job)
        elif job.measures.keys() - record.get("measures", {}).keys():
            (found.to_measure if has_weights else found.to_train).append(job)
        elif has_weights:
            found.to_check.append(job)
    return found


def estimate_seconds(jobs: list[Job], backend: Backend) -> float:
    """Times a few steps of the cheapest run, and scales them by each run's arithmetic."""
    if not jobs:
        return 0.0
    costs = [_cost_of_step(job.recipe) for job in jobs]
    recipe = jobs[costs.index(min(costs))].recipe
    backend = backend_of(recipe, backend.device) if recipe.ops_file else backend
    state = begin(recipe, backend)
    trainer = backend.trainer(state.recipe, state.train_state)
    times: list[float] = []
    while len(times) < TIMED_STEPS and sum(times) < 2:
        started = time.perf_counter()
        _ = trainer.step(draw_batch(recipe, HardProblems(), 1)[1], 1).loss  # reading it waits for a GPU
        times.append(time.perf_counter() - started)
    trainer.close()
    return min(times) / min(costs) * sum(cost * job.recipe.max_steps for cost, job in zip(costs, jobs, strict=True))


def _cost_of_step(recipe: Recipe) -> float:
    config, length = recipe.model_config, recipe.data.format.longest_line
    return (recipe.batch_size * length + 200) * (count_parameters(config) + 8 * config.layers * config.width * length)


def train_one(job: tuple[str, Recipe], device: str) -> tuple[Checkpoint, Record]:
    """Train one run. This happens on a worker, which may be another machine, so it writes no files."""
    recipe, backend = job[1], backend_of(job[1], device)
    outcome = run(begin(recipe, backend), backend, progress=False)
    evaluations = [row for row in outcome.metrics if "total" in row]
    score = outcome.score
    return outcome.checkpoint, {
        "device": backend.description,
        "fingerprint": fingerprint(recipe),
        "score": score.to_json(),
        "curve": [[row["step"], round(row["correct"] / row["total"], 4)] for row in evaluations],
        "measures": {EXACT.name: score.correct / score.total} if score.total else {},
    }


def carry_out(
    found: Plan, records: Records, device: str, execute: Execute
) -> Generator[tuple[Job, Record], None, None]:
    """Yield each job with its record as it finishes. A run that fails gets a record of its error."""
    for job in found.to_measure:
        yield job, _measure(job, _trained(job, records), records.get(job.key) or {}, records)
    jobs = {job.key: job for job in found.to_train}
    waiting = [(key, job.recipe) for key, job in jobs.items()]
    with closing(execute(partial(train_one, device=device), waiting)) as finished:  # which ends the workers
        for (key, recipe), future in finished:
            record: Record = {"recipe": stored_settings(recipe), "measures": {}}
            if key not in found.outdated:
                record |= records.get(key) or {}
            if error := future.exception():
                records.put(key, record := record | {"error": _describe(error)}, jobs[key].name)
                yield jobs[key], record
                continue
            checkpoint, trained = future.result()
            records.put_weights(key, checkpoint)
            record |= trained | {"measures": record["measures"] | trained["measures"]}
            yield jobs[key], _measure(jobs[key], checkpoint, record, records, taken=trained["measures"])


def measure_again(job: Job, records: Records) -> Record | None:
    """Take a finished run's measures again, in case their code has changed. Return the record if it now differs."""
    before = {"fingerprint": fingerprint(job.recipe)} | (records.get(job.key) or {})
    _measure(job, _trained(job, records), deepcopy(before), records)
    return after if (after := records.get(job.key)) != before else None


def _trained(job: Job, records: Records) -> Checkpoint:
    saved = load_checkpoint(latest(records.weights_path(job.key)), job.recipe.format_file)
    return saved._replace(recipe=backend_of(job.recipe).adopt(job.recipe))


def _measure(job: Job, checkpoint: Checkpoint, record: Record, records: Records, taken: Container[str] = ()) -> Record:
    """Take the measures in this process, because a worker may not have the user's file that defines them."""
    record.pop("error", None)
    records.put(job.key, record, job.name)
    model = Model(checkpoint, backend_of(job.recipe))
    for name in [name for name in job.measures if name not in taken]:
        try:
            record["measures"][name] = job.measures[name].take(model)
            records.put(job.key, record)  # which fails if JSON cannot hold the value
        except Exception as error:
            record["measures"].pop(name, None)
            record["error"] = f"measuring {name}: {_describe(error)}"
            records.put(job.key, record)
    return record


def _describe(error: BaseException) -> str:
    return cut_paths(f"{type(error).__name__}: {error}")

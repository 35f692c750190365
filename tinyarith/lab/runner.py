"""Running studies: find the runs that have no record yet, train them, and take their measures."""

import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from tinyarith.atomic_write import latest
from tinyarith.backends.base import Backend
from tinyarith.backends.choose import choose_backend
from tinyarith.backends.cpu.backend import CpuBackend
from tinyarith.data.replay import HardProblems
from tinyarith.data.sampler import draw_batch
from tinyarith.evaluation.model import Model
from tinyarith.jobs.run import begin, run
from tinyarith.lab.executors import Finished
from tinyarith.lab.measures import EXACT, Measure
from tinyarith.lab.records import Record, Records, key_of, run_name
from tinyarith.lab.study import Study
from tinyarith.model.weights import count_parameters
from tinyarith.storage.checkpoint import Checkpoint, load_checkpoint
from tinyarith.training.recipe import Recipe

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
    found = Plan(len(jobs), [], [])
    for key, job in jobs.items():
        record = records.get(key) or {}
        if job.measures.keys() - record.get("measures", {}).keys():
            (found.to_measure if "curve" in record and records.weights_path(key).exists() else found.to_train).append(
                job
            )
    return found


def estimate_seconds(jobs: list[Job], backend: Backend) -> float:
    """Times a few steps of the cheapest run, and scales them by each run's arithmetic."""
    if not jobs:
        return 0.0
    costs = [_cost_of_step(job.recipe) for job in jobs]
    recipe = jobs[costs.index(min(costs))].recipe
    trainer = backend.trainer(recipe, begin(recipe, backend).train_state)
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
    """Runs on a worker, and writes nothing there."""
    recipe, backend = job[1], choose_backend(device, threads=1)
    outcome = run(begin(recipe, backend), backend, progress=False)
    evaluations = [row for row in outcome.metrics if "total" in row]
    score = outcome.score
    return outcome.checkpoint, {
        "device": backend.description,
        "score": score.to_json(),
        "curve": [[row["step"], round(row["correct"] / row["total"], 4)] for row in evaluations],
        "measures": {EXACT.name: score.correct / score.total} if score.total else {},
    }


def carry_out(
    found: Plan, records: Records, device: str, execute: Execute
) -> Generator[tuple[Job, Record], None, None]:
    """Each job with its record, as it finishes. A run that fails gets a record of its error."""
    for job in found.to_measure:
        checkpoint = load_checkpoint(latest(records.weights_path(job.key)), job.recipe.format_file)
        checkpoint = checkpoint._replace(recipe=replace(checkpoint.recipe, task_file=job.recipe.task_file))
        yield job, _measure(job, checkpoint, records.get(job.key) or {}, records)
    jobs = {job.key: job for job in found.to_train}
    waiting = [(key, job.recipe) for key, job in jobs.items()]
    with closing(execute(partial(train_one, device=device), waiting)) as finished:  # which ends the workers
        for (key, recipe), future in finished:
            record = {"recipe": recipe.settings(), "measures": {}} | (records.get(key) or {})
            if error := future.exception():
                records.put(key, record := record | {"error": f"{type(error).__name__}: {error}"}, jobs[key].name)
                yield jobs[key], record
                continue
            checkpoint, trained = future.result()
            records.put_weights(key, checkpoint)
            record |= trained | {"measures": record["measures"] | trained["measures"]}
            yield jobs[key], _measure(jobs[key], checkpoint, record, records)


def _measure(job: Job, checkpoint: Checkpoint, record: Record, records: Records) -> Record:
    """Taken here, not on the worker, since a measure from a user's file may exist nowhere else."""
    record.pop("error", None)
    records.put(job.key, record, job.name)
    model = Model(checkpoint, CpuBackend(threads=1))
    for name, measure in job.measures.items():
        if name not in record["measures"]:
            try:
                record["measures"][name] = measure.take(model)
                records.put(job.key, record)
            except Exception as error:
                record["measures"].pop(name, None)
                record["error"] = f"measuring {name}: {type(error).__name__}: {error}"
                records.put(job.key, record)
    return record

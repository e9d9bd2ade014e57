"""GRPO on episodes that the caller plays. This side only samples the replies that it is asked for."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import cast

import torch
from accelerate.utils import broadcast_object_list, gather_object
from datasets import Dataset
from transformers import PreTrainedModel, set_seed
from trl import GRPOConfig, GRPOTrainer
from trl.models import unwrap_model_for_generation

from . import stage
from .context import Context
from .job import Episode, GrpoJob, Job, Round
from .link import Link
from .sampling import sample

# Gives all the episodes of one update, over every process.
Play = Callable[[GRPOTrainer], Sequence[Episode]]


def run(given: Job, link: Link | None) -> None:
    job = cast(GrpoJob, given)
    context = Context(stage.load_tokenizer(job))
    stage.train(make_trainer(job, stage.load_model(job), context, partial(play, job, context, link)), job, link)


def make_trainer(job: GrpoJob, model: PreTrainedModel, context: Context, episodes_of: Play) -> GRPOTrainer:
    def rollout(prompts: Sequence[str], trainer: GRPOTrainer) -> dict[str, object]:
        # TRL repeats each prompt once for each generation, and normalises the rewards of each such run of rows.
        everyone: list[str] = gather_object(list(prompts))
        episodes = episodes_of(trainer)
        grouped = [prompt for prompt in everyone[:: job["generations"]] for _ in range(job["generations"])]
        if everyone != grouped or len(episodes) != len(everyone):
            raise ValueError(f"TRL's {len(everyone)} rows do not match the groups of {len(episodes)} episodes")
        start = trainer.accelerator.process_index * len(prompts)
        return rows_of(context, episodes[start : start + len(prompts)])

    own = {
        "max_steps": job["updates"],
        "num_generations": job["generations"],
        "beta": job["kl"],
        "temperature": job["temperature"],
        "lr_scheduler_type": "constant",
        # Every sampled token of an update weighs the same.
        "loss_type": "dapo",
        "disable_dropout": True,
        "max_completion_length": job["contextSize"],
    }
    # The caller chooses the tasks, so a prompt only stands for a group.
    groups = job["updates"] * job["batchSize"] // job["generations"]
    return GRPOTrainer(
        model=model,
        args=GRPOConfig(**{**stage.settings(job), **own, **job["trl"]}),
        train_dataset=Dataset.from_dict({"prompt": [str(group) for group in range(groups)]}),
        processing_class=context.tokenizer,
        reward_funcs=episode_reward,
        rollout_func=rollout,
        peft_config=stage.adapter(job),
    )


def episode_reward(reward: list[float], **_: object) -> list[float]:
    return reward


def rows_of(context: Context, episodes: Sequence[Episode]) -> dict[str, object]:
    prompts, completions, masks = [], [], []
    for episode in episodes:
        if episode["turns"]:
            encoded = context.episode(episode["turns"])
            ids, mask, first = encoded.ids, encoded.mask, encoded.mask.index(1)
        else:
            # Nothing of it is to be learned, but its group needs the row.
            ids, mask, first = [context.end] * 2, [0, 0], 1
        prompts.append(ids[:first])
        completions.append(ids[first:])
        masks.append(mask[first:])
    rewards = [episode["reward"] for episode in episodes]
    return {
        "prompt_ids": prompts,
        "completion_ids": completions,
        "env_mask": masks,
        "logprobs": None,
        "reward": rewards,
    }


def play(job: GrpoJob, context: Context, link: Link | None, trainer: GRPOTrainer) -> Sequence[Episode]:
    """The first process speaks to the caller, and all share the sampling."""
    accelerator = trainer.accelerator

    def ask(route: str, body: Callable[[], Mapping[str, object]]) -> Round:
        return cast(Round, broadcast_object_list([link and link.post(route, body())])[0])

    update = trainer.state.global_step
    set_seed((job["seed"] + update * accelerator.num_processes + accelerator.process_index) % 2**32)
    current = ask("begin", lambda: {"update": update, "weights": fingerprint(trainer.model)})
    with unwrap_model_for_generation(trainer.model_wrapped, accelerator) as model, accelerator.autocast():
        model.eval()
        while "requests" in current:
            mine = current["requests"][accelerator.process_index :: accelerator.num_processes]
            samples = gather_object(sample(model, context, job, mine))
            current = ask("reply", partial(dict, samples=samples))
        model.train()
    return current["episodes"]


def fingerprint(model: PreTrainedModel) -> str:
    """Stored episodes are used again only by the very weights that sampled them."""
    digest = hashlib.sha256()
    for weights in model.parameters():
        if weights.requires_grad:
            digest.update(weights.detach().to("cpu", torch.float32).contiguous().numpy())
    return digest.hexdigest()

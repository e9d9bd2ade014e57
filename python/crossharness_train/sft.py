"""Supervised fine-tuning on whole episodes, with a loss on the replies alone."""

import json
from pathlib import Path
from typing import cast

from datasets import Dataset
from trl import SFTConfig, SFTTrainer

from . import stage
from .context import Context
from .job import Job, SftJob
from .link import Link

IGNORED = -100


def run(given: Job, link: Link | None) -> None:
    job = cast(SftJob, given)
    context = Context(stage.load_tokenizer(job))
    with Path(job["data"]).open(encoding="utf-8") as lines:
        episodes = [context.episode(json.loads(line)["messages"]) for line in lines]
    size = job["contextSize"]
    rows = [
        {
            "input_ids": episode.ids[:size],
            "labels": [i if own else IGNORED for i, own in zip(episode.ids[:size], episode.mask, strict=False)],
        }
        for episode in episodes
        if any(episode.mask[:size])
    ]
    if not rows:
        raise ValueError(f"no episode has a reply within its first {size} tokens. Raise contextSize")
    cut = sum(len(episode.ids) > size for episode in episodes)
    if cut and link is not None:
        link.post("notice", {"message": f"{cut} of {len(episodes)} episodes are cut at contextSize, {size} tokens."})

    own = {"num_train_epochs": job["epochs"], "lr_scheduler_type": "cosine", "warmup_steps": 0.1, "max_length": None}
    trainer = SFTTrainer(
        model=stage.load_model(job),
        args=SFTConfig(**{**stage.settings(job), **own, **job["trl"]}),
        train_dataset=Dataset.from_list(rows),
        processing_class=context.tokenizer,
        peft_config=stage.adapter(job),
    )
    stage.train(trainer, job, link)

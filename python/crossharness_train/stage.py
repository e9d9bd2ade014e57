"""What both stages share: the model, the trainer's settings, checkpoints, progress and the merge."""

import math
import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

import torch
from peft import LoraConfig
from transformers import (
    AutoModelForCausalLM,
    PreTrainedModel,
    PreTrainedTokenizerFast,
    Trainer,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
    set_seed,
)

from .job import Job
from .link import Link

# Written into a checkpoint once all of it is on disk.
COMPLETE = "complete"


def has_bf16() -> bool:
    return bool(torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False))


def load_tokenizer(job: Job) -> PreTrainedTokenizerFast:
    # This class reads tokenizer.json as it stands, as servers do. A model's own class may rebuild it differently.
    tokenizer = PreTrainedTokenizerFast.from_pretrained(job["model"], revision=job["revision"])
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


def load_model(job: Job) -> PreTrainedModel:
    # The adapter's first weights are drawn before the trainer sets its seed.
    set_seed(job["seed"])
    # Small updates vanish in bfloat16, so only frozen weights are held in it.
    dtype = torch.bfloat16 if has_bf16() and job["lora"] is not None else torch.float32
    return AutoModelForCausalLM.from_pretrained(job["model"], revision=job["revision"], dtype=dtype)


def adapter(job: Job) -> LoraConfig | None:
    lora = job["lora"]
    if lora is None:
        return None
    return LoraConfig(r=lora["rank"], lora_alpha=lora["alpha"], target_modules="all-linear", task_type="CAUSAL_LM")


def settings(job: Job) -> dict[str, object]:
    """The part of TRL's configuration that both trainers take. The batch is the same on any number of devices."""
    processes = int(os.environ.get("WORLD_SIZE", "1"))
    share, rest = divmod(job["batchSize"], processes)
    if rest:
        raise ValueError(f"a step's {job['batchSize']} episodes cannot be shared equally among {processes} processes")
    at_once = max(size for size in range(1, job["deviceBatchSize"] + 1) if share % size == 0)
    on_cpu = not torch.accelerator.is_available()
    return {
        "output_dir": str(Path(job["folder"], "checkpoints")),
        "seed": job["seed"],
        "learning_rate": job["learningRate"],
        "per_device_train_batch_size": at_once,
        "gradient_accumulation_steps": share // at_once,
        "max_grad_norm": 1.0,
        "use_cpu": on_cpu,
        "bf16": has_bf16(),
        "activation_checkpointing": not on_cpu,
        "save_steps": job["saveEvery"],
        # The one before the newest must outlive the newest's being written.
        "save_total_limit": 2,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "disable_tqdm": True,
        "report_to": "none",
    }


class Reporter(TrainerCallback):  # type: ignore[misc]
    def __init__(self, link: Link | None) -> None:
        self._link = link

    def tell(self, route: str, body: Mapping[str, object]) -> None:
        if self._link is not None:
            self._link.post(route, {**body, "cpuSeconds": time.process_time()})

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **more: object) -> None:
        logs = more["logs"]
        if not isinstance(logs, dict) or "loss" not in logs:
            return
        if not math.isfinite(logs["loss"]) or not math.isfinite(logs.get("grad_norm", 0)):
            raise FloatingPointError(f"the loss or its gradient is not finite at step {state.global_step}")
        step = {"step": state.global_step, "steps": state.max_steps, "loss": logs["loss"], "kl": logs.get("kl")}
        self.tell("step", step)

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **more: object) -> None:
        if torch.distributed.is_initialized():
            torch.distributed.barrier()
        if args.should_save:
            Path(args.output_dir, f"checkpoint-{state.global_step}", COMPLETE).touch()


def last_checkpoint(trainer: Trainer) -> str | None:
    """Removes any checkpoint that a crash left half written."""
    found = sorted(Path(trainer.args.output_dir).glob("checkpoint-*"), key=lambda path: int(path.name.split("-")[1]))
    whole = [path for path in found if (path / COMPLETE).exists()]
    trainer.accelerator.wait_for_everyone()
    if trainer.args.should_save:
        for path in set(found) - set(whole):
            shutil.rmtree(path)
    trainer.accelerator.wait_for_everyone()
    return str(whole[-1]) if whole else None


def train(trainer: Trainer, job: Job, link: Link | None) -> None:
    """Trains from the last checkpoint, and leaves a plain model in the folder `model`, whole or not at all."""
    reporter = Reporter(link)
    trainer.add_callback(reporter)
    checkpoint = last_checkpoint(trainer)
    # A trainer that resumes from its last step would take one more.
    if checkpoint is not None and is_last(checkpoint):
        trainer._load_from_checkpoint(checkpoint)
    else:
        trainer.train(resume_from_checkpoint=checkpoint)
    if trainer.args.should_save:
        model = trainer.accelerator.unwrap_model(trainer.model).to("cpu", torch.float32)
        draft = Path(job["folder"], "model.partial")
        shutil.rmtree(draft, ignore_errors=True)
        merged = model if job["lora"] is None else model.merge_and_unload()
        merged.config.use_cache = True
        merged.save_pretrained(draft)
        load_tokenizer(job).save_pretrained(draft)
        draft.rename(Path(job["folder"], "model"))
    trainer.accelerator.wait_for_everyone()
    reporter.tell("done", {})


def is_last(checkpoint: str) -> bool:
    state = TrainerState.load_from_json(str(Path(checkpoint, "trainer_state.json")))
    return bool(state.global_step >= state.max_steps)

"""The policy's replies."""

from collections.abc import Iterator, Sequence

import torch
from transformers import GenerationConfig, PreTrainedModel

from .context import Context
from .job import GrpoJob, Request, Sample


def sample(model: PreTrainedModel, context: Context, job: GrpoJob, requests: Sequence[Request]) -> list[Sample]:
    """Draws from the whole distribution that the loss is taken under, whatever the model's own defaults are."""
    declared = model.generation_config.eos_token_id
    stops = {context.end, *(declared if isinstance(declared, list) else [declared])} - {None}
    prompts = {request["id"]: context.prompt(request["turns"]).ids for request in requests}
    rooms = {i: min(job["maxTokens"], job["contextSize"] - len(ids)) for i, ids in prompts.items()}
    drawn: dict[int, list[int]] = {i: [] for i in prompts}

    fitting = sorted((i for i in prompts if rooms[i] > 0), key=lambda i: len(prompts[i]))
    for batch in chunks(fitting, job["samplingBatchSize"]):
        inputs = context.tokenizer.pad(
            {"input_ids": [prompts[i] for i in batch]}, padding_side="left", return_tensors="pt"
        ).to(model.device)
        config = GenerationConfig(
            do_sample=True,
            temperature=job["temperature"],
            top_k=0,
            top_p=1.0,
            min_p=0.0,
            repetition_penalty=1.0,
            max_new_tokens=max(rooms[i] for i in batch),
            eos_token_id=sorted(stops),
            pad_token_id=context.tokenizer.pad_token_id,
            use_cache=True,
        )
        with torch.no_grad():
            rows = model.generate(**inputs, generation_config=config)[:, inputs["input_ids"].shape[1] :].tolist()
        for i, row in zip(batch, rows, strict=True):
            length = next((at + 1 for at, token in enumerate(row) if token in stops), len(row))
            drawn[i] = row[: min(length, rooms[i])]

    return [
        {
            "id": i,
            "text": context.decode(tokens),
            "tokens": tokens,
            "promptTokens": len(prompts[i]),
            "finish": "overflow" if not tokens else "stop" if tokens[-1] in stops else "length",
        }
        for i, tokens in drawn.items()
    ]


def chunks(items: Sequence[int], size: int) -> Iterator[Sequence[int]]:
    return (items[start : start + size] for start in range(0, len(items), size))

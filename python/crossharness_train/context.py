"""Turns to tokens. SFT, sampling and the GRPO loss all build their context here, so that they cannot differ."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from transformers import PreTrainedTokenizerFast

from .job import Turn


@dataclass(frozen=True)
class Encoded:
    ids: list[int]
    # 1 for the policy's own tokens, and 0 for prompts, observations and the template's text.
    mask: list[int]


class Context:
    def __init__(self, tokenizer: PreTrainedTokenizerFast) -> None:
        if not tokenizer.chat_template:
            raise ValueError("the model has no chat template. Use its instruction-tuned version")
        self.tokenizer = tokenizer
        self._special = {token.content: i for i, token in tokenizer.added_tokens_decoder.items() if token.special}
        pattern = "|".join(map(re.escape, sorted(self._special, key=len, reverse=True))) or "(?!)"
        self._separator = re.compile(f"({pattern})")
        self._slot, self._mark = uuid.uuid4().hex, uuid.uuid4().hex

        asked: Turn = {"role": "user", "content": "?"}
        answered: Turn = {"role": "assistant", "content": ""}
        opening, between, _ = self._frames([asked, answered, asked, answered, asked])
        if self._frames([asked]) != [opening]:
            raise ValueError("the chat template rewrites earlier turns, so an episode cannot be one growing sequence")
        # The token that closes a reply.
        self.end = self._tokenize(between)[0]
        if self.end not in self._special.values():
            raise ValueError("the chat template does not close a reply with a special token")

    def prompt(self, turns: Sequence[Turn]) -> Encoded:
        """A conversation that awaits a reply, up to where that reply starts."""
        opening, *frames = self._frames(turns)
        ids = self._tokenize(opening)
        mask = [0] * len(ids)
        for turn, frame in zip((turn for turn in turns if turn["role"] == "assistant"), frames, strict=True):
            own = self._reply(turn)
            rest = self._tokenize(frame)
            if own[-1:] == rest[:1] == [self.end]:
                rest = rest[1:]
            ids += own + rest
            mask += [turn.get("weight", 1)] * len(own) + [0] * len(rest)
        return Encoded(ids, mask)

    def episode(self, turns: Sequence[Turn]) -> Encoded:
        """A conversation that ends with a reply. Each of its prompts is a prefix of this."""
        before = self.prompt(turns[:-1])
        own = self._reply(turns[-1])
        return Encoded(before.ids + own, before.mask + [1] * len(own))

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def _reply(self, turn: Turn) -> list[int]:
        return turn["tokens"] if "tokens" in turn else [*self._plain(turn["content"]), self.end]

    def _frames(self, turns: Sequence[Turn]) -> list[str]:
        """The template's text around the replies. A special token that a message spells out is broken by a mark."""
        messages = [
            {
                "role": turn["role"],
                "content": self._slot
                if turn["role"] == "assistant"
                else self._separator.sub(lambda found: found[0][0] + self._mark + found[0][1:], turn["content"]),
            }
            for turn in turns
        ]
        text = self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        return str(text).split(self._slot)

    def _tokenize(self, frame: str) -> list[int]:
        ids: list[int] = []
        for i, part in enumerate(self._separator.split(frame)):
            ids += [self._special[part]] if i % 2 else self._plain(part.replace(self._mark, ""))
        return ids

    def _plain(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True))

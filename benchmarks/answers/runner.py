"""Greedy replies and exact matches of a small model, each computed once and kept on disk."""

import hashlib
import json
import sqlite3
from contextlib import closing
from functools import cached_property
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from tqdm import tqdm

from benchmarks.answers.llama import Llama
from langchain_icat.environment import cache_folder

MODELS = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")}
_END_OF_TURN = "<|im_end|>"
_MOST_TEXTS = 48


class Match(NamedTuple):
    """Whether greedy decoding writes the expected text, and that text's log probability."""

    exact: bool
    log_probability: float


class Reply(NamedTuple):
    text: str
    cut_off: bool


class Runner:
    """One of `MODELS`, in bfloat16 where the processor has it. It loads on first need."""

    def __init__(self, size, folder=None, dtype=None):
        self.name = MODELS[size]
        fast = torch.ops.mkldnn._is_mkldnn_bf16_supported()
        self.dtype = dtype or (torch.bfloat16 if fast else torch.float32)
        self.folder = folder or cache_folder() / "answers"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.tokens_read = 0

    def match(self, scripts):
        """Return a `Match` for each script: a given text, an expected one, and so on in turn.

        It takes one pass and no generation: greedy decoding writes a text if, with that text in
        place, each of its tokens is the likeliest. Start an expected text with its space, and
        end it with its line break, as in `("Q: 1 + 1\\nA:", " 2\\n")`.
        """
        found = self._remembered("match", list(map(tuple, scripts)), self._match)
        return [Match(*each) for each in found]

    def generate(self, prompts, limit, stop=_END_OF_TURN):
        """Return each prompt's greedy `Reply`, up to `stop`, the turn's end or `limit` tokens."""
        found = self._remembered(
            ["generate", limit, stop], prompts, lambda new: self._generate(new, limit, stop)
        )
        return [Reply(*each) for each in found]

    @cached_property
    def _model(self):
        return Llama(self.name, self.dtype)

    @cached_property
    def _tokenizer(self):
        return Tokenizer.from_pretrained(self.name)

    def _remembered(self, kind, requests, compute):
        keys = {
            request: hashlib.sha256(
                json.dumps([self.name, str(self.dtype), kind, request]).encode()
            ).hexdigest()
            for request in requests
        }
        with closing(sqlite3.connect(self.folder / "model.sqlite", 60, isolation_level=None)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS results (key PRIMARY KEY, value)")

            def saved(request):
                return db.execute(
                    "SELECT value FROM results WHERE key = ?", [keys[request]]
                ).fetchone()

            # Sorted, so that neighbours share the longest start.
            if new := sorted(request for request in keys if not saved(request)):
                for request, value in tqdm(compute(new), total=len(new), disable=None, leave=False):
                    db.execute(
                        "REPLACE INTO results VALUES (?, ?)", [keys[request], json.dumps(value)]
                    )
            return [json.loads(saved(request)[0]) for request in requests]

    def _match(self, scripts):
        previous = None
        for script in scripts:
            tokens, expected = [], []
            for number, part in enumerate(script):
                own = self._tokenizer.encode(part).ids
                expected += range(len(tokens), len(tokens) + len(own)) if number % 2 else []
                tokens += own
            text = self._model.start(tokens[: expected[-1]])
            if previous:
                text.borrow(previous, expected[0] - 1)
            logits = self._advance([text], [[place - 1 for place in expected]])
            gold = torch.tensor(tokens)[expected]
            loss = torch.nn.functional.cross_entropy(logits, gold, reduction="sum")
            yield script, Match(torch.equal(logits.argmax(-1), gold), -loss.item())
            previous = text

    def _generate(self, prompts, limit, stop):
        """Admit a prompt at each step, so that replies ride on products that are large anyway."""
        waiting, active, previous = prompts[::-1], {}, None
        while waiting or active:
            if waiting and len(active) < _MOST_TEXTS:
                prompt = waiting.pop()
                text = self._model.start(self._tokenizer.encode(prompt).ids, limit)
                if previous:
                    text.borrow(previous, len(text.tokens) - 1)
                active[text], previous = (prompt, len(text.tokens)), text
            texts = list(active)
            logits = self._advance(texts, [[len(text.tokens) - 1] for text in texts])
            for text, token in zip(texts, logits.argmax(-1).tolist(), strict=True):
                prompt, start = active[text]
                text.tokens.append(token)
                written = self._tokenizer.decode(text.tokens[start:], skip_special_tokens=False)
                reply = written.partition(stop)[0].partition(_END_OF_TURN)[0]
                if reply != written or len(text.tokens) - start == limit:
                    del active[text]
                    yield prompt, Reply(reply, cut_off=reply == written)

    def _advance(self, texts, places):
        self.tokens_read += sum(len(text.tokens) - text.seen for text in texts)
        return self._model.advance(texts, places)

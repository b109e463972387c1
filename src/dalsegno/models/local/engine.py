"""Inference: continuing a text, and choosing among continuations. Everything here blocks."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import ctranslate2
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from dalsegno.errors import ModelError

CONTEXT_TOKENS = 8192
_loading = threading.Lock()


class Stopped(Exception):
    """Nobody wants the reply any more."""


@cache
def _load(folder: Path) -> tuple[Any, Any]:
    """The weights take 400 MB, so every model object in the process shares them."""
    threads = min(os.cpu_count() or 1, 4)
    generator = ctranslate2.Generator(str(folder), compute_type="int8", intra_threads=threads)
    return generator, Tokenizer.from_file(str(folder / "tokenizer.json"))


class Engine:
    """The model at work on one reply, counting what it reads and writes."""

    def __init__(self, folder: Path, settings: Mapping[str, Any], stop: threading.Event) -> None:
        try:
            with _loading:
                self._generator, self._tokenizer = _load(folder)
        except RuntimeError as error:
            raise ModelError(f"The local model cannot be loaded ({error}). Delete {folder} to rebuild it.") from error
        self._stop = stop
        self._budget = settings.get("max_tokens") or 512
        self._sampling: dict[str, Any] = {}
        if temperature := settings.get("temperature"):
            top_p = settings.get("top_p") or 1
            self._sampling = {"sampling_temperature": temperature, "sampling_topk": 50, "sampling_topp": top_p}
        self.read = 0
        self.written = 0
        self.cut_short = False

    def write(self, prompt: str, enough: Callable[[str], object]) -> str:
        """Continue `prompt` to the end of the turn, or until `enough`, given each new piece of text, is true."""
        tokens = self._tokens(prompt)
        room = min(self._budget - self.written, CONTEXT_TOKENS - len(tokens))
        decoder = DecodeStream(skip_special_tokens=True)
        pieces: list[str] = []
        ended = False

        def on_token(step: Any) -> bool:
            nonlocal ended
            self.written += 1
            ended = step.token == "<|im_end|>"
            if piece := decoder.step(self._tokenizer, step.token_id):
                pieces.append(piece)
                ended = bool(enough(piece))
            return ended or self._stop.is_set()

        if room > 0:
            self._generator.generate_batch(
                [tokens], max_length=room, include_prompt_in_result=False, callback=on_token, **self._sampling
            )
        self.cut_short = not ended
        return "".join(pieces)

    def choose(self, prompt: str, options: Sequence[str]) -> str:
        """The likeliest of `options` to follow `prompt`."""
        if len(options) == 1:
            return options[0]
        # Scoring reads the prompt once for each option, so first see whether the model names one by itself.
        seen = ""

        def decided(piece: str) -> bool:
            nonlocal seen
            seen += piece
            return sum(option.startswith(seen) for option in options) < 2

        self.write(prompt, decided)
        named = [option for option in options if option.startswith(seen) or seen.startswith(option)]
        if seen and named:
            return max(named, key=len)
        return max(options, key=lambda option: self.likelihood(prompt, option))

    def likelihood(self, prompt: str, text: str) -> float:
        """The log-probability that `text` follows `prompt`."""
        ending = self._tokenizer.encode(text).tokens
        (score,) = self._generator.score_batch([self._tokens(prompt) + ending], max_input_length=0)
        return float(sum(score.log_probs[-len(ending) :]))

    def _tokens(self, prompt: str) -> list[str]:
        if self._stop.is_set():
            raise Stopped
        tokens: list[str] = self._tokenizer.encode(prompt).tokens
        if len(tokens) >= CONTEXT_TOKENS:
            raise ModelError(
                f"local: the conversation is too long for the model ({len(tokens)} tokens of {CONTEXT_TOKENS}). "
                "Set max_context_tokens=, or send less."
            )
        self.read = max(self.read, len(tokens))
        return tokens

"""The tokenizer and the chat template of a Hugging Face folder. Each is read when it is first needed."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from tinyarith.errors import InputError
from tinyarith.storage.hugging_face import read_json, read_tokenizer
from tinyarith.text_files import read_text

Turns = Sequence[tuple[str, str]]  # each turn's role and text
SETTINGS, TEMPLATE = "tokenizer_config.json", "chat_template.jinja"


class PretrainedTokenizer:
    def __init__(self, folder: Path, size: int, end_tokens: list[int]) -> None:
        self.folder, self.size, self.end_tokens = folder, size, end_tokens

    def __len__(self) -> int:
        return self.size

    @cached_property
    def library(self) -> Any:
        return read_tokenizer(self.folder)

    def encode(self, text: str, add_special_tokens: bool = False) -> list[int]:
        library = self.library
        try:
            ids = list(library.encode(text, add_special_tokens=add_special_tokens).ids)
        except Exception as error:  # the library has no class of its own
            raise InputError(f"this model's tokenizer cannot encode {text[:40]!a} ({_one_line(error)})") from None
        if max(ids, default=0) >= self.size:
            raise InputError(f"the tokenizer gives token {max(ids):,}, and the model has {self.size:,}")
        return ids

    def decode(self, ids: Iterable[int], after: Sequence[int] = ()) -> str:
        """Some tokenizers drop the space that starts a text, so the tokens before it are decoded too, and cut off."""
        whole, start = (self.library.decode(x, skip_special_tokens=False) for x in ([*after, *ids], list(after)))
        return whole[len(start) :]

    def encode_chat(self, turns: Turns, reply: str = "") -> list[int]:
        """The turns, and then the start of the assistant's. With no template, they are plain text."""
        if not self.template:
            return self.encode("\n".join(text for _, text in turns) + reply, add_special_tokens=True)
        return self.encode(self._render(turns, add_generation_prompt=True) + reply)

    @cached_property
    def end_of_reply(self) -> int | None:
        """A model may have several end tokens. This is the one that its template puts after a reply."""
        if self.template and self.end_tokens[1:]:
            for token in self.encode(self._render([("user", "1"), ("assistant", "2")]))[-3:]:
                if token in self.end_tokens:
                    return token
        return next(iter(self.end_tokens), None)

    @cached_property
    def template(self) -> str:
        if (self.folder / TEMPLATE).exists():
            return read_text(self.folder / TEMPLATE)
        found = self._settings.get("chat_template") or ""
        if isinstance(found, list):  # of named templates
            found = next((x.get("template") for x in found if isinstance(x, dict) and x.get("name") == "default"), None)
        if not isinstance(found, str):
            raise InputError(f"{self.folder / SETTINGS}: chat_template must be text, or a list with a default one")
        return found

    @cached_property
    def _settings(self) -> dict[str, Any]:
        """Older folders name their special tokens in a file of their own."""
        paths = [self.folder / name for name in ("special_tokens_map.json", SETTINGS)]
        return {name: x for path in paths if path.exists() for name, x in read_json(path).items() if x is not None}

    @cached_property
    def _compiled(self) -> Any:
        """A template may come from anyone, so it runs in Jinja's sandbox, with the options that transformers sets."""
        try:
            from jinja2.sandbox import ImmutableSandboxedEnvironment
        except ImportError:
            raise InputError('a chat template needs an extra: pip install "tinyarith[tokenizers]"') from None

        def raise_exception(message: str) -> NoReturn:
            raise ValueError(message)

        named = {name: x for name, x in self._settings.items() if name.endswith("_token")}
        names = {name: x.get("content") if isinstance(x, dict) else x for name, x in named.items()}
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        return jinja.from_string(self.template, names | {"raise_exception": raise_exception})

    def _render(self, turns: Turns, add_generation_prompt: bool = False) -> str:
        messages = [{"role": role, "content": text} for role, text in turns]
        try:
            return self._compiled.render(
                messages=messages, add_generation_prompt=add_generation_prompt, tools=None, documents=None
            )
        except InputError:
            raise
        except Exception as error:  # a template can fail in any way
            raise InputError(f"the chat template of {self.folder} fails ({_one_line(error)})") from None


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())

"""Text to token ids and back: one character is one token, and its id is its place in the vocabulary."""

from collections.abc import Iterable

from tinyarith.errors import InputError


class Tokenizer:
    def __init__(self, vocabulary: str) -> None:
        self.vocabulary = vocabulary
        self.ids = {character: index for index, character in enumerate(vocabulary)}

    def __len__(self) -> int:
        return len(self.vocabulary)

    def encode(self, text: str) -> list[int]:
        try:
            return [self.ids[character] for character in text]
        except KeyError as error:
            raise InputError(f"{error.args[0]!r} is not in the vocabulary {self.vocabulary!r}") from None

    def decode(self, ids: Iterable[int]) -> str:
        return "".join(self.vocabulary[index] for index in ids)


# Digits come first, so a digit's id is the digit itself.
FIVE_OPS_TOKENIZER = Tokenizer("0123456789 +-*%/=")

"""Stop strings, as every sampler applies them."""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import frozen


@frozen(eq=False)
class StopStrings:
    """A completion ends with the first token after which its text holds one of the strings."""

    strings: tuple[str, ...]
    decode: Callable[[Sequence[int]], str]
    closers: np.ndarray
    """The tokens that could complete one of the strings. No other needs decoding."""

    @classmethod
    def of(
        cls, strings: tuple[str, ...], decode: Callable[[Sequence[int]], str], pieces: Sequence[str]
    ) -> "StopStrings":
        """`pieces` holds the text of each token of the vocabulary, decoded alone."""
        ends = {string[-1] for string in strings}
        if not all(end.isascii() for end in ends):
            ends.add("\ufffd")  # what a part of a character decodes to
        # Alone, a SentencePiece token loses its leading space, so any token might hold one.
        closers = [token for token, piece in enumerate(pieces) if " " in ends or not ends.isdisjoint(piece)]
        return cls(strings, decode, np.array(closers, np.int64))

    def first(self, tokens_LT: np.ndarray, start: np.ndarray | int, end: np.ndarray | int) -> np.ndarray:
        """Find each row's column from `start` to before `end` that completes a string, or -1."""
        start_L, end_L = np.broadcast_to(start, len(tokens_LT)), np.broadcast_to(end, len(tokens_LT))
        columns_LK = start_L[:, None] + np.arange((end_L - start_L).max(initial=0))
        new_LK = np.take_along_axis(tokens_LT, np.minimum(columns_LK, end_L[:, None] - 1), axis=1)
        # A token is at least one byte, and one more token keeps a leading space from being dropped.
        window = max(len(string.encode()) for string in self.strings)
        first_L = np.full(len(tokens_LT), -1)
        for row, offset in np.argwhere(np.isin(new_LK, self.closers) & (columns_LK < end_L[:, None])):
            if first_L[row] < 0:
                column = columns_LK[row, offset]
                text = self.decode(tokens_LT[row, max(column - window, 0) : column + 1].tolist())
                first_L[row] = column if any(string in text for string in self.strings) else -1
        return first_L

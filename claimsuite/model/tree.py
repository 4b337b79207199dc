"""Sequences merged into a prefix tree, so that each distinct prefix is computed once."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from attrs import frozen


def pad(sequences: Sequence[Sequence[int]], fill: int) -> tuple[np.ndarray, np.ndarray]:
    """The sequences as a right-padded matrix, and their lengths."""
    lengths_B = np.fromiter(map(len, sequences), np.int64, len(sequences))
    filled_BL = np.arange(lengths_B.max()) < lengths_B[:, None]
    tokens_BL = np.full(filled_BL.shape, fill, np.int64)
    tokens_BL[filled_BL] = np.fromiter(chain.from_iterable(sequences), np.int64, lengths_B.sum())
    return tokens_BL, lengths_B


@frozen(eq=False)
class PrefixTree:
    """N nodes in depth-first order, made from B sequences of at most L tokens.

    The S branches are the sequences, in sorted order, that add a node. The nodes that a branch adds are
    consecutive, and are the end of its path.
    """

    tokens_N: np.ndarray
    depths_N: np.ndarray
    paths_BL: np.ndarray  # each sequence's nodes, in the order given; arbitrary past its end
    branches_SL: np.ndarray  # each branch's nodes
    lengths_S: np.ndarray
    added_S: np.ndarray

    @classmethod
    def of(cls, sequences: Sequence[tuple[int, ...]]) -> "PrefixTree":
        order = sorted(range(len(sequences)), key=sequences.__getitem__)
        tokens_BL, lengths_B = pad([sequences[index] for index in order], fill=-1)
        new_BL = tokens_BL >= 0
        new_BL[1:] &= np.logical_or.accumulate(tokens_BL[1:] != tokens_BL[:-1], axis=1)
        # A shared token's node is the last one added in its column.
        nodes_BL = np.maximum.accumulate((new_BL.cumsum().reshape(new_BL.shape) - 1) * new_BL, axis=0)
        added_B = new_BL.sum(axis=1)
        adds_B = added_B > 0
        return cls(
            tokens_N=tokens_BL[new_BL],
            depths_N=new_BL.nonzero()[1],
            paths_BL=nodes_BL[np.argsort(order)],
            branches_SL=nodes_BL[adds_B],
            lengths_S=lengths_B[adds_B],
            added_S=added_B[adds_B],
        )

    def adding_branches(self) -> np.ndarray:
        """The branch that added each node."""
        return np.arange(len(self.added_S)).repeat(self.added_S)

    def parents(self) -> np.ndarray:
        """Return each node's parent, and -1 for a root."""
        return np.where(self.depths_N > 0, self.branches_SL[self.adding_branches(), self.depths_N - 1], -1)

    def subtree_ends(self) -> np.ndarray:
        """Node j is node i or one of its ancestors exactly when j <= i < ends[j]."""
        ends_N = np.zeros_like(self.tokens_N)
        nodes = self.branches_SL[np.arange(self.branches_SL.shape[1]) < self.lengths_S[:, None]]
        np.maximum.at(ends_N, nodes, self.added_S.cumsum().repeat(self.lengths_S))
        return ends_N

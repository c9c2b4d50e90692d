"""Random numbers in a worker. Each has a copy of the objective's generators, and copies would repeat each other."""

import hashlib
import pickle
import random
from typing import Any

import numpy as np

_BIT_GENERATORS = (np.random.MT19937, np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64)
KINDS = (np.random.Generator, np.random.RandomState, random.Random, *_BIT_GENERATORS)


class Stream:
    """A random generator that starts anew for each job, from its state at the sender and the job's position."""

    def __init__(self, original: bytes, number: int) -> None:
        """`original` is the sender's generator, pickled. `number` tells apart generators that are in the same state."""
        self._original = original
        self._at_start = b""  # the generator as pickled at the start of the job
        self._digest = hashlib.sha256(original + b"%d" % number).digest()
        sent = pickle.loads(original)
        self._base: Any = type(sent)
        self._bit_generator = type(getattr(sent, "_bit_generator", sent))
        subclass = type(self._base.__name__, (self._base,), {"__deepcopy__": self._copy, "__reduce__": self._reduce})
        self.generator = subclass(self._seed(()))

    def start(self, position: tuple[int, ...]) -> None:
        """Seed the generator for the job at this position in the run."""
        self.generator.__init__(self._seed(position))  # unlike setting its state, this renews what it spawns too
        self._at_start = pickle.dumps(self.generator)

    def _seed(self, position: tuple[int, ...]) -> Any:
        """Return the argument for the generator's constructor: a number, or a bit generator seeded with it."""
        entropy = _entropy(self._digest, position)
        return entropy if self._bit_generator is self._base else self._bit_generator(entropy)

    def _reduce(self) -> Any:
        """Pickle the generator as one of its base class, since the subclass cannot be imported."""
        make, *rest = self._base.__reduce__(self.generator)
        if make is type(self.generator):
            make = self._base
        return make, *rest

    def _copy(self, _: Any) -> Any:
        """Return a deep copy of the generator, or of the sender's if this job has not drawn from it.

        One that is only ever copied, as scikit-learn's `clone` does, is a fixed seed and no source of noise.
        """
        current = pickle.dumps(self.generator)
        return pickle.loads(self._original if current == self._at_start else current)


def global_states() -> bytes:
    """A digest of the generators behind `np.random` and `random`, so that seeding them here seeds the workers."""
    states = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
    return b"".join(hashlib.sha256(pickle.dumps(state)).digest() for state in states)


def start_global(states: bytes, position: tuple[int, ...]) -> None:
    """Seed `np.random` and `random` for the job at this position, from the sender's `global_states`."""
    numpy_digest, python_digest = states[:32], states[32:]
    np.random.seed(np.frombuffer(_entropy(numpy_digest, position).to_bytes(32), np.uint32))  # noqa: NPY002
    random.seed(_entropy(python_digest, position))


def _entropy(digest: bytes, position: tuple[int, ...]) -> int:
    """Return a seed of 256 bits that depends on a digest and on a job's position."""
    return int.from_bytes(hashlib.sha256(digest + repr(position).encode()).digest())

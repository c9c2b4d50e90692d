"""The step to a quadratic's lowest point within a ball."""

import numpy as np

from metaopt import Array


def damping_for(pull: Array, bends: Array, radius: float, least: float) -> float:
    """The damping at which pull / (bends + damping) is no longer than about `radius`, by Moré's iteration (1978)."""
    damping = least
    for _ in range(40):
        step = pull / (bends + damping)
        length = np.sqrt(step.dot(step))
        if not length > 1.05 * radius:
            break
        damping += (length / radius - 1) / ((step / length) ** 2 / (bends + damping)).sum()
    return damping

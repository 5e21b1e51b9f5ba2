"""Which kernel function a machine uses."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kernel:
    """exp(−gamma·‖x − z‖²) for `rbf`, else (gamma·x·z + coef0)^degree, which by default is `linear`."""

    name: str
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0

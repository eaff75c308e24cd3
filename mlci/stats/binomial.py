"""Exact bounds on a binomial rate (Clopper and Pearson)."""

from scipy import special


def lower_bound(successes: float, trials: float, level: float) -> float:
    """A bound that lies above the true rate with probability at most `level`."""
    if successes <= 0:
        return 0.0
    return float(special.betaincinv(successes, trials - successes + 1, level))


def upper_bound(successes: float, trials: float, level: float) -> float:
    """A bound that lies below the true rate with probability at most `level`."""
    if successes >= trials:
        return 1.0
    return float(special.betainccinv(successes + 1, trials - successes, level))

"""When a test counts as a finding."""

import numpy as np

SIGNIFICANT = 0.05
"""The adjusted p-value below which a difference is a finding."""


def adjusted(p_values: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg. A missing value stays so, and does not count as a test."""
    from scipy.stats import false_discovery_control  # Slow to import, and most tables do without.

    result, is_tested = np.full(p_values.shape, np.nan), np.isfinite(p_values)
    result[is_tested] = false_discovery_control(p_values[is_tested])
    return result

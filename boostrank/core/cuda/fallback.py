"""What has no GPU driver runs on the CPU, and says so."""

import warnings


class NotOnDevice(Exception):
    """Something has no GPU driver. The message gives the reason."""


def warn_of_fallback(what: object, reason: object) -> None:
    """Say that something runs on the CPU. Callers do so once for a dataset, not every round."""
    warnings.warn(f"{what} runs on the CPU, with the same result: {reason}.", stacklevel=2)

"""A linear scorer for any objective."""

from boostrank.hosts.linear.model import Model
from boostrank.hosts.linear.training import train

__all__ = ["Model", "train"]

"""What the end-to-end tests, the soak and the benchmark share: a real daemon and a client."""

from .api import Api, ApiError, Box, refused
from .daemon import Daemon
from .paths import BUILD, ROOT
from .waiting import wait_for

__all__ = ["BUILD", "ROOT", "Api", "ApiError", "Box", "Daemon", "refused", "wait_for"]

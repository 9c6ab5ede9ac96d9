"""Keep a benchmark's finished fits on disk, under a key that covers whatever produced them."""

import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from boostrank.bench.code_digest import code_digest
from boostrank.bench.contenders import Contender
from boostrank.bench.measuring import FitRecord
from boostrank.bench.results import FitId
from boostrank.core.atomic_write import write_atomically


class FitCache:
    """The fits of one run. ``shared_inputs`` are its data, its plan and its software's versions.

    With no folder, nothing is kept. Nor are the fits of a contender that has no digest.
    """

    def __init__(
        self, folder: Path | None, shared_inputs: object, contenders: Sequence[Contender]
    ) -> None:
        self._folder = folder
        self._shared_inputs = shared_inputs
        self._digests = {}
        if folder is not None:
            # These are taken before any fit, which might change what a contender refers to.
            self._digests = {each.name: contender_digest(each) for each in contenders}

    def load(self, fit: FitId) -> FitRecord | None:
        """Return an earlier fit, unless there is none or its file is damaged."""
        path = self._path(fit)
        if path is None:
            return None
        try:
            return FitRecord(**json.loads(path.read_text()))
        except (OSError, ValueError, TypeError):
            return None

    def save(self, fit: FitId, record: FitRecord) -> None:
        """Store a fit."""
        path = self._path(fit)
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, json.dumps(record._asdict()))

    def _path(self, fit: FitId) -> Path | None:
        digest = self._digests.get(fit.name)
        if self._folder is None or digest is None:
            return None
        inputs = json.dumps([self._shared_inputs, digest, fit.fold, fit.seed])
        return self._folder / f"{sha256(inputs.encode()).hexdigest()}.json"


def contender_digest(contender: Contender) -> str | None:
    """Hash a contender with its code, or return None if it cannot be hashed."""
    return code_digest([contender.objective, contender.backend, contender.fit])

"""What the exports of sandboxes and of snapshots share."""

import json
from collections.abc import Mapping, Sequence

from .endpoint import Fields

Metadata = bool | Mapping[str, object]


def export_query(exclude: Sequence[str], metadata: Metadata, whole_root: bool) -> Fields:
    laid_over = metadata if isinstance(metadata, bool) else dict(metadata)
    return {
        "exclude": exclude,
        "metadata": None if laid_over is True else json.dumps(laid_over),
        "whole_root": whole_root,
    }

"""The hash that names a run or a trained model. Folders depend on it: it must never change."""

import hashlib
import json


def identify(description: object) -> str:
    text = json.dumps(description, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]

"""`objective:` as the config spells it. Its value is a name that `objective_named` takes."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from hwsweep.study.objectives import OBJECTIVES


def _name(value: Any) -> str:
    if isinstance(value, dict) and len(value) == 1:
        ((direction, metric),) = value.items()
        value = f"{direction}:{metric}" if isinstance(metric, str) else None
    text = value.strip() if isinstance(value, str) else ""
    if text.lower() in OBJECTIVES:
        return text.lower()
    if not (found := re.fullmatch(r"(min|max)\s*:\s*(?:metric\.)?(.+)", text, re.IGNORECASE)):
        raise ValueError("should be time, pi, {min: METRIC} or {max: METRIC}")
    return f"{found[1].lower()}:{found[2]}"


ObjectiveSetting = Annotated[str, BeforeValidator(_name)]

"""A configuration's calls as KTT takes them: each argument by an id, and set on a definition."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from hwsweep.measure.gpu.workers import serving
    from hwsweep.measure.gpu.workers.ktt_library import Library
else:
    import serving

# pyktt has no unsigned types, so those go as the same bits with a sign.
_SCALARS = {"i": "Int", "q": "Long", "f": "Float", "d": "Double"}


class Launch(NamedTuple):
    definition: Any
    groups: Any
    group_size: Any
    # None where all launches of the definition take those that it has.
    arguments: list[str] | None

    def prepared(self, device: Any) -> tuple[Any, Any, Any]:
        """What RunKernel takes."""
        if self.arguments is not None:
            device.ChangeArguments(self.definition, self.arguments)
        return self.definition, self.groups, self.group_size


class Arguments:
    """Those that are no arrays."""

    def __init__(self, ktt: Library) -> None:
        self._ktt = ktt
        self._declared: set[str] = set()

    def ids(self, call: serving.Call) -> list[str]:
        arrays = [value for kind, value in call.arguments if kind == "array"]
        if len(set(arrays)) < len(arrays):
            raise serving.Failure(
                "fault",
                f"KTT cannot give {call.function} the same array twice. Declare a second array, or "
                "use another back end.",
            )
        return [self._id(at, *argument) for at, argument in enumerate(call.arguments)]

    def _id(self, position: int, kind: str, value: Any) -> str:
        # With its position, since KTT refuses the same id twice in one call.
        name = value if kind == "array" else f"{position} {kind} {value!r}"
        if kind != "array" and name not in self._declared:
            if kind == "local":
                self._ktt.call("AddArgumentLocalChar", value, name)
            else:
                code = serving.SCALARS[kind]
                (signed,) = struct.unpack(code.lower(), struct.pack(code, value))
                self._ktt.call(f"AddArgumentScalar{_SCALARS[code.lower()]}", signed, name)
            self._declared.add(name)
        return str(name)

    def forget(self) -> None:
        """Only once no definition has them."""
        while self._declared:
            self._ktt.call("RemoveArgument", self._declared.pop())

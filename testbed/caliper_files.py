"""SYNTHETIC .cali files, in the shape that Caliper writes."""

import re

_STRING, _DOUBLE, _NAME, _PROPERTIES = 3, 5, 8, 10
_AS_VALUE, _NESTED = 1, 256


def cali_text(records, run, units=None):
    """A record is a path such as main/solve and its attributes. `run` has the globals."""
    lines, attributes = [], {}

    def escaped(value):
        return re.sub(r"([,=\\])", r"\\\1", str(value))

    def node(attribute, data, parent=None):
        number, above = 12 + len(lines), "" if parent is None else f",parent={parent}"
        lines.append(f"__rec=node,id={number},attr={attribute},data={escaped(data)}{above}")
        return number

    def attribute(name, kind=_DOUBLE, properties=_AS_VALUE):
        if name not in attributes:
            if name in (units or {}):
                kind = node(attribute("attribute.unit", _STRING, 0), units[name], kind)
            attributes[name] = node(_NAME, name, node(_PROPERTIES, properties, kind))
        return attributes[name]

    for path, values in records:
        above = None
        for name in path.split("/"):
            above = node(attribute("region", _STRING, _NESTED), name, above)
        numbers = "=".join(str(attribute(name)) for name in values)
        data = "=".join(map(escaped, values.values()))
        lines.append(f"__rec=ctx,ref={above},attr={numbers},data={data}")
    above = None
    for name, value in ({"cali.caliper.version": "2.11.0"} | run).items():
        above = node(attribute(name, _STRING, 0), value, above)
    return "\n".join([*lines, f"__rec=globals,ref={above}", ""])

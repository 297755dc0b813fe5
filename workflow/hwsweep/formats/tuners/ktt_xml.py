"""KTT's XML, brought to the shape of its JSON."""

import re
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from hwsweep.formats.source import InputFile


def load_as_json(source: InputFile) -> dict[str, Any]:
    root = _parse(source)
    metadata = next((each.attrib for each in root.iter("Metadata")), {})
    return {"Metadata": metadata, "Results": [_result(each) for each in root.iter("KernelResult")]}


def _parse(source: InputFile) -> Element:
    parser, builder = expat.ParserCreate(), TreeBuilder()

    # Entities can be declared nowhere else, so nothing can expand or name another file.
    def refuse(*_: object) -> None:
        cause = "XML with a DOCTYPE is refused, and KTT writes none. Remove it."
        raise source.error(cause, parser.CurrentLineNumber)

    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    try:
        parser.Parse(source.text(), True)
    except expat.ExpatError as error:
        raise source.error(
            f"the XML is damaged or cut off at column {error.offset + 1} "
            f"({expat.ErrorString(error.code)}). Mend it there, or copy the file again.",
            error.lineno,
        ) from None
    return builder.close()


def _result(result: Element) -> dict[str, Any]:
    return result.attrib | {
        "Configuration": [_pair(each) for each in result.findall("Configuration/Pair")],
        "ComputationResults": [_launch(each) for each in result.iter("ComputationResult")],
    }


def _launch(launch: Element) -> dict[str, Any]:
    profile = next((each.attrib for each in launch.iter("ProfilingData")), {})
    counters = [each.attrib for each in launch.iter("Counter")]
    return launch.attrib | {"ProfilingData": profile | {"Counters": counters}}


def _pair(pair: Element) -> dict[str, Any]:
    text = pair.get("Value", "").strip()
    if pair.get("ValueType") != "String":
        if text in ("true", "false"):
            return pair.attrib | {"Value": text == "true"}
        if re.fullmatch(r"-?\d{1,20}", text):
            return pair.attrib | {"Value": int(text)}
        if re.fullmatch(r"-?\d+(\.\d*)?([eE][-+]?\d+)?", text):
            return pair.attrib | {"Value": float(text)}
    return pair.attrib

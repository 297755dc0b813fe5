"""Text that is safe to print, with no imports to slow a launch."""


def plain(lines: list[str]) -> str:
    """A name from a binary or a file may hold anything."""
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)

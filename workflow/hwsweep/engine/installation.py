"""Where the files beside the package lie: the Snakefile, the manual and the examples."""

from pathlib import Path

import hwsweep


def pipeline_folder() -> Path:
    """In the checkout, or inside the package where it was installed from a wheel."""
    package = Path(hwsweep.__file__).parent
    return package / "pipeline" if (package / "pipeline").is_dir() else package.parents[1]


def manual_and_examples() -> str:
    """Each path ends its line, so that it can be copied."""
    folder = pipeline_folder()
    return f"The manual:   {folder / 'docs/README.md'}\nThe examples: {folder / 'examples'}"

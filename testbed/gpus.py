"""A study with a small kernel of its own, which PoCL builds quickly; and the fake GPU."""

import json
import os
import sys
from pathlib import Path

import pytest
import yaml

from testbed.studies import StudyFolder

FAKES = Path(__file__).with_name("fake_nvidia")
FAKE_KTT = Path(__file__).with_name("fake_ktt")
SOURCE = """
KERNEL void scale(GLOBAL const float *x, GLOBAL float *y) {
#if STEP == 3
    this does not compile
#endif
    for (int i = GLOBAL_ID(0) * STEP, end = i + STEP; i < end && i < N; i++)
        y[i] = (STEP == 5 ? 3 : 2) * x[i];
}
"""


@pytest.fixture
def fake_gpu(tmp_path, monkeypatch):
    """Call it to change the fake's settings."""
    programs = tmp_path / "bin"
    programs.mkdir()
    report = (
        "<log><driver_version>580.1</driver_version><gpu><mig_mode><current_mig>Enabled"
        "</current_mig></mig_mode>"
        "<max_clocks><sm_clock>1410 MHz</sm_clock></max_clocks></gpu></log>"
    )
    for name, script in {
        "ncu": f'exec "{sys.executable}" -S "{FAKES}/ncu.py" "$@"',
        "nvidia-smi": f"echo '{report}'",
    }.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.syspath_prepend(FAKES)

    def configure(**settings):
        monkeypatch.setenv("FAKE_GPU", json.dumps({"folder": str(tmp_path), **settings}))

    configure()
    return configure


def gpu_study(root, steps=(1, 2), blocks=(16,), **keys):
    """STEP 3 does not compile, and STEP 5 gives a wrong result."""
    study = StudyFolder(root)
    study.platform.clear()
    declare(study, steps, blocks)
    defaults = {"kind": "gpu", "backend": "opencl", "regions": ["user/scale"], "sizes": ["small"]}
    return study.set(**defaults | {"flags": "-cl-opt-disable"} | keys)


def declare(study, steps, blocks=(16,)):
    declaration = {
        "parameters": {"STEP": list(steps), "BLOCK": list(blocks)},
        "sizes": {"small": {"N": 1000}, "large": {"N": 50_000}},
        "arrays": {"x": {"shape": "N"}, "y": {"shape": "N", "use": "out"}},
        "launch": {"function": "scale", "groups": "N / STEP / BLOCK", "group_size": "BLOCK"},
        "expected": {"y": "2 * x"},
    }
    (study.root / "regions").mkdir(exist_ok=True)
    (study.root / "regions/scale.yaml").write_text(yaml.safe_dump(declaration, sort_keys=False))
    (study.root / "regions/scale.cu").write_text(SOURCE)

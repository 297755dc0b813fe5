"""Names that lie in users' stores, configs and scripts.

A changed identity sets every stored row of its region aside, and the region is measured again.
Change a value here only if the measurement itself has changed, and say so in CHANGELOG.md.
"""

import subprocess
from pathlib import Path

import pytest
import yaml

from hwsweep.measure.build import Builder
from hwsweep.measure.gpu.probe import GpuProbe
from hwsweep.measure.probe import Node, Probe
from hwsweep.measure.toolchain import Compiler
from hwsweep.measure.topology import Topology
from hwsweep.project.study import open_study
from hwsweep.project.survey import pinned_folder
from hwsweep.publish.figure_kinds import KINDS
from hwsweep.regions.catalog import Region
from hwsweep.regions.programs import Inventory, SweptProgram
from hwsweep.store.provenance import ActiveIdentity, ProbeSettings
from hwsweep.study.grid import TIME_ONLY, Group
from hwsweep.study.hardware import Device, Hardware
from hwsweep.sweeps.cpu.probe import pin_for
from hwsweep.sweeps.kernels import probe as gpu_probe
from testbed.studies import BIN, CHECKOUT

HARDWARE = Hardware(
    model="made up", cores=2, cpus=4, sockets=1, l1=32768, l2=262144, l3=8388608, l3_total=8388608
)
COMPILER = Compiler(("cc",), "cc 1.0", ("-O2", "-fopenmp"))
CPU = Probe(Node(Topology(HARDWARE, ((0, 2), (1, 3))), Builder(Path(), COMPILER), "papi"), "")
DEVICE = Device(model="made up", multiprocessors=80, is_gpu=True)
GPU = GpuProbe(DEVICE, "compiler 1.0", "", {}, None, {}, (), {}, (), None)
FORMS = {
    "cpu": {},
    "kernel": {"kind": "gpu", "backend": "opencl"},
    "target": {"kind": "gpu", "backend": "openmp"},
}

# The digests of the sources. None depends on the size.
REGIONS = {
    "custom/collatz": "04684aa08ee3f93b",
    "custom/friendly": "9b6998aa193158cc",
    "nas/bt-add": "c3eb26c2bda6b50b",
    "nas/bt-rhs": "23ec726b71b14f26",
    "nas/bt-solve": "53a42f4c0025cea6",
    "nas/cg-dot": "937cac618c53658c",
    "nas/cg-spmv": "76f61ce64569648e",
    "nas/lu-norm": "b7d8603764ca47fa",
    "nas/lu-ssor": "8887aece267c5f68",
    "polybench/2mm": "c189e3f35b7ba5dc",
    "polybench/3mm": "a4499df30fae2a30",
    "polybench/atax": "0ae2229ab3d00bda",
    "polybench/doitgen": "e97356572935dccc",
    "polybench/fdtd-2d": "d26a685320227f54",
    "polybench/gemm": "2867f62d219410d9",
    "polybench/gesummv": "0a42f7b7eaa72952",
    "polybench/heat-3d": "53aa2757d2809024",
    "polybench/jacobi-2d": "b8c659093f5e2200",
    "polybench/mvt": "0368fc27205a1313",
    "polybench/syr2k": "bb4993b57dd701e7",
    "polybench/syrk": "6e91729f46fb57ab",
    "stream/copy": "2444f6f6d2e74d97",
    "stream/scale": "a79eabc2201c788f",
    "stream/sum": "047a6c0591ba5732",
    "stream/triad": "164fc8c497ec6801",
}
KERNELS = {
    "gpu/bicg": "fddd43368ca479ad",
    "gpu/convolution": "c6e9aa60294bd88f",
    "gpu/coulomb": "d2a88face9ccdc0d",
    "gpu/gemm": "08074a212bddddd2",
    "gpu/hotspot": "d5b476347abe1437",
    "gpu/nbody": "a3edf6ee3579bb8c",
    "gpu/reduction": "31cace2cb9d0ff07",
    "gpu/spmv": "a0a4f60bd4312b8a",
    "gpu/transpose": "ba4bfdfa4e23e020",
}
# In the order of FORMS, and the same in both precisions.
COMPUTATIONS = {
    "2dconv": ("72ac5ba832d9ada2", "8074578dcb027c18", "81176e94bc7a8e14"),
    "2mm": ("6147fd8e26cc6a1b", "4ccf4ae4e0995df6", "2c5966cd23c2b4b2"),
    "3dconv": ("b7eeb351c4f53b41", "9c747fb6524a5407", "a73f398722be5f8b"),
    "3mm": ("9a8b2f084a262897", "10d98a0b486857e3", "94e3021e512194ab"),
    "atax": ("d1563d73a7bf6f1c", "ddfe171a6eeace89", "135d2effb7eac2e5"),
    "bicg": ("49d22133fcc5822a", "6d9b218d75a7eb3c", "a883942f1bae10ef"),
    "correlation": ("8bcb6f25ef5ce9c6", "d487caa126cb23ee", "b51cdae1b693ae5d"),
    "covariance": ("14cded9eb2e83a11", "9b82e34d2af48df1", "1c60c004da0c5760"),
    "fdtd-2d": ("80841ffd408dbeab", "638145c30235077e", "d89a53f50eb7278c"),
    "gemm": ("4c2baa7b6404b0ba", "ccab280d8e10e244", "4d00d918a67e300c"),
    "gesummv": ("9767a8be51de4535", "a67a1880dcb1723d", "561b856f59b5559d"),
    "gramschmidt": ("b0d0bb8ff297d493", "625be021ea767a69", "6e07974ca7678128"),
    "mvt": ("b8285f672af2e04d", "648b18aab92512e1", "70c80c732c968924"),
    "syr2k": ("fd85d3e8436fb448", "3615f1f9d9cc1480", "f9d627184677075a"),
    "syrk": ("842373fd6abe70a9", "05aaa0b1dba20bbc", "ea5280c47ad3f9b2"),
}
RULES = """
    across collect dataset draw figure figures identify label ladder measure minimal models
    offload page pilot pilots placement probe probes read_import report search settings
    summarise summarise_imports table tune
"""
FIGURES = """
    best_affinity best_schedule best_threads confusion confusion_published correlation counters
    counters_for_tuning cycles effects ladder members noise offload offload_predicted pca pi
    pi_by_threads placement placement_regret portability regret roc search speedup
    speedup_by_threads spread time time_by_threads heat_map roofline
"""
TABLES = """
    break_even cleaning fastest labels minimal offload_scores placement_scores regrets rungs
    scores tries
"""


def opened(root, platform, **config):
    (root / "config").mkdir(exist_ok=True)
    (root / "config/config.yaml").write_text(
        yaml.safe_dump(config | {"platforms": {"p": platform}})
    )
    return open_study(root)


def pin_of(study, name):
    platform, region = study.config.platforms["p"], study.regions["p"][name]
    if not study.config.gpus:
        return pin_for(CPU, study.target("p", name))
    return ActiveIdentity(
        identity=gpu_probe.identity_on(GPU, platform, region),
        request=ProbeSettings.of(platform),
        event_groups=(),
        source_reason="",
        versions={},
    )


def sources(study):
    return {name: pin_of(study, name).identity.region_source for name in study.regions["p"]}


def folders(study):
    found = (pinned_folder(study, each, pin_of(study, each.region)) for each in study.shards("p"))
    return [path.relative_to(study.layout.store / "p").as_posix() for path in found]


def computations(root, form, precision, **suite):
    platform = FORMS[form] | {"regions": ["polybench-gpu/*"]}
    return opened(root, platform, polybench_gpu={"precision": precision, **suite})


@pytest.mark.parametrize(("form", "expected"), [("cpu", REGIONS), ("kernel", KERNELS)])
def test_every_built_in_region_keeps_its_source_digest(tmp_path, form, expected):
    assert sources(opened(tmp_path, FORMS[form] | {"regions": ["*"]})) == expected


@pytest.mark.parametrize("precision", ["float", "double"])
@pytest.mark.parametrize("form", FORMS)
def test_every_computation_keeps_its_source_digest_at_any_sizes(tmp_path, form, precision):
    column = list(FORMS).index(form)
    expected = {f"polybench-gpu/{k}": row[column] for k, row in COMPUTATIONS.items()}
    assert sources(computations(tmp_path, form, precision)) == expected
    assert sources(computations(tmp_path, form, precision, sizes={"gemm": [48]})) == expected


def test_a_cpu_region_keeps_its_folder(tmp_path):
    study = opened(tmp_path, {"regions": ["stream/triad"], "sizes": ["L1x0.5", "L3x2"]})
    assert folders(study) == [
        "stream/triad/L1x0.5/d0dd2375197f7a28",
        "stream/triad/L3x2/d0dd2375197f7a28",
    ]


@pytest.mark.parametrize(
    ("keys", "region", "identity"),
    [
        ({"backend": "opencl"}, "gpu/gemm", "b1a72e9cb9f66c54"),
        ({"backend": "cuda", "flags": "--use_fast_math"}, "gpu/gemm", "b639a71acac4526f"),
        ({"backend": "ktt", "ktt": {"python": "python"}}, "gpu/gemm", "06a606b49ce52bf0"),
        ({"backend": "openmp"}, "polybench-gpu/gemm", "c7178c36ea43bea0"),
    ],
)
def test_a_kernel_keeps_its_folder_at_every_size(tmp_path, keys, region, identity):
    study = opened(tmp_path, {"kind": "gpu", "regions": [region], **keys})
    assert {Path(folder).name for folder in folders(study)} == {identity}


def with_program(root, **trial):
    sizes = {"small": ["10"], "large": ["1000"]}
    program = {"command": ["./solver"], "sizes": sizes}
    study = opened(root, {"regions": [], "modules": ["gcc/13"], "programs": {"solver": program}})
    (unknown,) = study.programs["p"]
    trial |= {"threads": 2, "seconds": 1, "seconds_in_regions": 1, "left_out": {}}
    trial |= {"calls": {"step": 3}}
    inventory = Inventory(
        invocation=unknown.invocation,
        files={"solver": "1111"},
        modules={"libsolver.so": "2222"},
        sites={"step": {"module": "libsolver.so", "offset": 4096}},
        sizes={size: trial | {"arguments": words} for size, words in sizes.items()},
    )
    study.platforms["p"].set_programs([SweptProgram("solver", unknown.program, root, inventory)])
    return study


def test_a_program_keeps_a_folder_for_each_size(tmp_path):
    assert folders(with_program(tmp_path)) == [
        "solver/step/large/d7dbdafc3159fd81",
        "solver/step/small/54aae8f74a165960",
    ]


def test_a_program_that_reads_files_keeps_its_folders(tmp_path):
    reads = {"mesh.dat": "3333"}
    inventory = with_program(tmp_path).programs["p"][0].inventory
    study = with_program(tmp_path, reads=reads, reads_digest=inventory.reads_digest((), reads))
    assert folders(study) == [
        "solver/step/large/0c82cb361e881f4a",
        "solver/step/small/c2392c8658507b76",
    ]


def test_counter_groups_keep_their_names():
    assert TIME_ONLY.name == "time"
    assert Group.of("papi", ["PAPI_TOT_CYC", "PAPI_L1_DCM"]).name == "PAPI_L1_DCM+PAPI_TOT_CYC"
    assert Group.of("simulated", ["Ir", "Dr", "D1mr"]).name == "D1mr+Dr+Ir"
    assert (
        Group.of("cupti", ["sm__cycles_active.sum", "dram__bytes.sum"]).name
        == "cupti-4ce5521e378dafbe"
    )


def test_rules_keep_their_names(study):
    """Profiles set resources by these, and `hwsweep run` takes some as targets."""
    command = [BIN / "snakemake", "--list-rules", "--directory", study.root]
    listed = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=True)
    assert set(listed.stdout.split()) >= set(RULES.split())


def test_figures_and_tables_keep_their_names():
    assert {name for name, kind in KINDS.items() if not kind.spec.is_table} >= set(FIGURES.split())
    assert {name for name, kind in KINDS.items() if kind.spec.is_table} >= set(TABLES.split())


@pytest.mark.parametrize(
    ("encoding", "title", "pinned"),
    [
        *((each, "µs €", "bc2548305c874fcf") for each in ("utf-8", "cp1252", "utf-16")),
        ("shift_jis", "行列、計算", "3f50ea0fe1389849"),
        ("cp1250", "ťžš", "89f1f5da717407bf"),
    ],
)
def test_a_users_source_keeps_its_digest_however_it_was_saved(tmp_path, encoding, title, pinned):
    (path := tmp_path / "mine.c").write_bytes(f'const char *title = "{title}";\n'.encode(encoding))
    assert Region("user/mine", path).source_digest == pinned

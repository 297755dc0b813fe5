"""The sections of the page that show a dataset without any model, with their figures."""

from functools import partial

from hwsweep.comparing.result import DRIFT
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import SHARDS, TEMPLATES, FigureSpec, Remark, Section
from hwsweep.report.performance_figures import HEAT_MAP, ROOFLINE
from hwsweep.study.sizes import is_cache_size

_scaling = deferred_in("hwsweep.report.figures.scaling")
_curves = deferred_in("hwsweep.report.figures.scaling_curves")
_maps = deferred_in("hwsweep.report.figures.setting_maps")
_best = deferred_in("hwsweep.report.figures.best_settings")
_spaces = deferred_in("hwsweep.report.figures.spaces")
_signatures = deferred_in("hwsweep.report.figures.signatures")
_portability = deferred_in("hwsweep.report.figures.portability")
_comparison = deferred_in("hwsweep.report.figures.comparison")
_noise = deferred_in("hwsweep.report.figures.noise")
_parameters = deferred_in("hwsweep.report.figures.parameters")
_cores = deferred_in("hwsweep.report.figures.strong_scaling")
_trade_offs = deferred_in("hwsweep.report.figures.trade_offs")
_shares = deferred_in("hwsweep.report.figures.time_shares")
_tables = deferred_in("hwsweep.report.tables")

_HOW = (
    "T(X) is the median time on X threads, with close affinity and the static schedule (or a "
    "program's own). Where those were not measured, it is the time of the fastest setting."
)
_PI = "Pi(X) = X · T(X)² / T(1) weighs speed against the cores used, and lower is better. "
_SIZE_NAMES = Remark(
    "Sizes are working sets in multiples of a cache: L2x4 is four times one core's L2, and MEMx4 "
    "is four times all L3 caches together.",
    lambda table: any(map(is_cache_size, table["size"].unique())),
)
_CACHE_SIZES = Remark(
    "Cache capacities are those of one core's L1 and L2, and of one L3.",
    lambda table: "l1_bytes" in table and table["working_set_bytes"].any(),
)
_ROUNDS = Remark(
    "A round repeats the measurement in a fresh process.",
    lambda table: any(table["range_of"] == "rounds"),
)
SCALING = Section(
    "scaling",
    "Scaling",
    "Scaling with threads and size",
    figures=[
        FigureSpec(
            name + suffix,
            f"{title} by {along}",
            meaning + _HOW,
            partial(_scaling("numbers"), quantity=quantity, along=along),
            partial(_curves("draw"), quantity=quantity, along=along),
            selectors=(*SHARDS, "threads"),
            remarks=(remark, _ROUNDS),
            footnote=_best("objectives"),
        )
        for name, title, quantity, meaning in (
            ("time", "Time", "time_s", ""),
            ("speedup", "Speed-up", "speedup", "The speed-up is over one thread. "),
            ("pi", "Pi", "pi", _PI),
        )
        for suffix, along, remark in (
            ("", "size", _CACHE_SIZES),
            ("_by_threads", "threads", _SIZE_NAMES),
        )
    ]
    + [HEAT_MAP],
)

_BEST = {
    "threads": "Each cell is one region at one size.",
    "affinity": "The affinity of the best OpenMP setting, at the best thread count.",
    "schedule": "The schedule and chunk size of the best OpenMP setting, at the best thread count.",
}
_TIES = Remark(
    "Values tie if they are not significantly worse than the best.",
    lambda table: any(table["tied_with"].astype(bool) & ~table["doubts"].str.contains("one round")),
)
_DOUBTS = [
    Remark(f"“{name.capitalize()}” means that {text}.", partial(_tables("has_doubt"), doubt=name))
    for name, text in (
        ("capped", "a setting that hit the time limit might have won"),
        ("partial", "the sweep is unfinished"),
        ("disturbed", "the node was busy or the rounds disagreed"),
        ("one round", "ties could not be tested"),
    )
]
SETTINGS = Section(
    "settings",
    "Settings",
    "How the settings compare",
    template=TEMPLATES / "settings.html",
    findings=Deferred("hwsweep.report.dataset_findings:best_settings"),
    figures=[
        *(
            FigureSpec(
                f"best_{parameter}",
                f"Best {parameter}",
                meaning,
                partial(_best("numbers"), parameter=parameter),
                partial(_maps("draw"), parameter=parameter),
                selectors=SHARDS,
                remarks=(_TIES, _SIZE_NAMES),
                footnote=_best("label_rule") if parameter == "threads" else None,
            )
            for parameter, meaning in _BEST.items()
        ),
        FigureSpec(
            "spread",
            "The spread of times",
            "The time of each configuration that worked, relative to the fastest. The further the "
            "median lies from 1, the more there is to gain by tuning.",
            _spaces("spreads"),
            _spaces("draw_spreads"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "effects",
            "Each parameter's effect",
            "How the time depends on each tuning parameter, with the strongest effect first. The "
            "other parameters are not held fixed, so where constraints tie parameters together, "
            "one's effect may be due to another.",
            _spaces("parameter_effects"),
            _spaces("draw_effects"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "labels",
            "Best OpenMP settings",
            "Gain is the speed-up over the default, which is all cores, unbound, with the static "
            "schedule. Tied counts the other thread counts and settings that are not significantly "
            "worse.",
            _tables("labels"),
            footnote=_best("label_rule"),
            selectors=SHARDS,
            remarks=_DOUBTS,
        ),
        FigureSpec(
            "fastest",
            "Fastest configurations",
            "Gain is the speed-up over the median configuration. Tried counts the configurations.",
            _tables("fastest"),
            selectors=SHARDS,
        ),
    ],
)

_CORES = "Cores are MPI ranks times threads."
_HELD = Remark(
    "The other parameters are held at the values above each panel, which are the best of those "
    "that ran on enough core counts.",
    lambda table: any(table["held"]),
)
_FRONT = (
    "Each point is the median of one configuration. A configuration is on the Pareto front if no "
    "other is better in both respects. The fastest and the best are named above each panel."
)
APPLICATIONS = Section(
    "applications",
    "Configurations",
    "Best configurations",
    template=TEMPLATES / "applications.html",
    findings=Deferred("hwsweep.report.application_findings:findings"),
    figures=[
        FigureSpec(
            "parameter_effects",
            "Each parameter's effect, with the others held fixed",
            "Each value of a parameter is compared with a reference value, in pairs of "
            "configurations that differ in nothing else.",
            _parameters("numbers"),
            _parameters("draw"),
            selectors=SHARDS,
            remarks=(
                Remark(
                    "A long bar means that the effect depends on other parameters, or is noisy.",
                    _parameters("has_pairs"),
                ),
                Remark(
                    "A value without such a pair is fitted by least squares, on the assumption "
                    "that the parameters do not interact.",
                    _parameters("has_fits"),
                ),
                Remark(
                    "Parameters that only change together share a row.",
                    lambda table: any(", " in name for name in table["parameter"]),
                ),
            ),
        ),
        *(
            FigureSpec(
                name,
                f"Time against {against}",
                _FRONT,
                partial(_trade_offs("numbers"), of_energy=name == "time_energy"),
                _trade_offs("draw"),
                selectors=SHARDS,
            )
            for name, against in (("time_energy", "energy"), ("time_objective", "the objective"))
        ),
        *(
            FigureSpec(
                name,
                title,
                f"{note} {_CORES}",
                partial(_cores("numbers"), quantity=quantity),
                partial(_cores("draw"), quantity=quantity),
                selectors=SHARDS,
                remarks=[_HELD],
            )
            for name, title, quantity, note in (
                (
                    "strong_scaling",
                    "Strong scaling",
                    "speedup",
                    "The speed-up is over the fastest run on the fewest cores, and assumes that "
                    "the problem does not grow with the ranks.",
                ),
                (
                    "objective_by_cores",
                    "The objective by cores",
                    "value",
                    "The metric that is being optimised, at each core count.",
                ),
            )
        ),
        FigureSpec(
            "time_shares",
            "Where the time goes",
            "Each region's share of the whole run's time, in the best configuration. A region's "
            "time includes the regions within it, so shares may add up to more than 100%.",
            _shares("numbers"),
            _shares("draw"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "best",
            "Best configurations of applications",
            "Gain is the factor by which the objective is better than in the median configuration. "
            "Tied counts the other configurations that are not significantly worse.",
            Deferred("hwsweep.report.application_tables:best"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "ties",
            "The best configurations and their ties",
            "For each region and size, the best configuration comes first. All that are not "
            "significantly worse follow.",
            Deferred("hwsweep.report.application_tables:ties"),
            selectors=SHARDS,
        ),
    ],
)

MOST_ROWS, MOST_COUNTERS = 3000, 50
_SAMPLE = (
    "A signature is the vector of a region's normalised counters in one configuration. Up to "
    f"{MOST_ROWS:,} are used, shared equally among the regions. Intervals come from resampling "
    "whole sizes or configurations."
)
SIGNATURES = Section(
    "signatures",
    "Signatures",
    "The signatures",
    from_counters=True,
    figures=[
        FigureSpec(
            "pca",
            "Principal components of the signatures",
            "Each point is a signature, and regions that lie apart are easy to recognise by their "
            f"counters. {_SAMPLE}",
            _signatures("component_numbers"),
            _signatures("draw_components"),
            selectors=(*SHARDS, "counters"),
            from_counters=True,
        ),
        FigureSpec(
            "correlation",
            "Counter correlation",
            "Spearman's rank correlation ρ between counters, over the signatures. Counters that "
            f"behave alike stand together. {_SAMPLE}",
            _signatures("correlation_numbers"),
            _signatures("draw_correlations"),
            selectors=(*SHARDS, "counters"),
            from_counters=True,
        ),
    ],
)

PORTABILITY = Section(
    "portability",
    figures=[
        FigureSpec(
            "platform_ratios",
            "Each platform's time over another's",
            "Each point is the geometric mean of the ratio of times, over the configurations that "
            "both platforms ran. Left of 1, a platform is faster than its baseline.",
            _comparison("numbers"),
            _comparison("draw"),
            remarks=[
                Remark(
                    "The intervals come from repeating the runs in fresh processes, and allow for "
                    f"{DRIFT:.0%} of drift. Those of one pair of platforms hold jointly at 95%.",
                    lambda table: table["low"].notna().any(),
                )
            ],
            selectors=SHARDS,
            compares_platforms=True,
        ),
        FigureSpec(
            "portability",
            "One platform's best configuration on the others",
            "The slowdown from tuning a kernel on one platform and running it on another, relative "
            "to tuning it there. A tuner might have picked any configuration within "
            f"{NEAR_BEST - 1:.0%} of the best. Only complete sweeps are compared.",
            _portability("numbers"),
            _portability("draw"),
            selectors=SHARDS,
            compares_platforms=True,
        ),
    ],
)

QUALITY = Section(
    "quality",
    template=TEMPLATES / "quality.html",
    figures=[
        FigureSpec(
            "noise",
            "Noise per counter",
            "How much each counter varies between repetitions of one configuration, without "
            "outliers. The median and the percentiles are over the configurations. The axis is "
            "linear below 0.01% and logarithmic above.",
            _noise("numbers"),
            _noise("draw"),
            selectors=(*SHARDS, "counters"),
            from_counters=True,
        ),
        FigureSpec(
            "cleaning",
            "Rows kept and set aside",
            "How many measured rows were kept, and why the others were set aside.",
            _tables("cleaning"),
        ),
    ],
)

# Each platform's part of the page begins with these.
LEADING = (APPLICATIONS, SCALING, SETTINGS, ROOFLINE, SIGNATURES)

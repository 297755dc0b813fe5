"""The sections of the page that show a dataset without any model, with their figures."""

from functools import partial

from hwsweep.comparing.result import DRIFT
from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import SHARDS, TEMPLATES, FigureSpec, Section
from hwsweep.report.performance_figures import HEAT_MAP, ROOFLINE

_scaling = deferred_in("hwsweep.report.figures.scaling")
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
    "T(X) is the median time on X threads under close affinity and the static schedule (a "
    "program keeps its own), or under the fastest setting where those were not measured. "
    "Bands span the fastest to the slowest "
    "round, or one standard deviation where there is one round. A ring marks the thread count of "
    "each size's label, and a cross a disturbed shard."
)
_CACHE_LINES = " Dashed lines mark one core's L1 and L2, and one L3, where they are known."
_PI = "Pi(X) = X · T(X)² / T(1) weighs speed against cores; lower is better. "
SCALING = Section(
    "scaling",
    "Scaling",
    "Scaling with threads and size",
    figures=[
        FigureSpec(
            name + suffix,
            f"{title} by {along}",
            f"{meaning}{_HOW}{note}",
            partial(_scaling("numbers"), quantity=quantity, along=along),
            partial(_scaling("draw"), quantity=quantity, along=along),
            selectors=(*SHARDS, "threads"),
        )
        for name, title, quantity, meaning in (
            ("time", "Time", "time_s", ""),
            ("speedup", "Speed-up", "speedup", "Higher is better. "),
            ("pi", "Pi", "pi", _PI),
        )
        for suffix, along, note in (
            ("", "size", _CACHE_LINES),
            ("_by_threads", "threads", " The dotted line is ideal." * (quantity == "speedup")),
        )
    ]
    + [HEAT_MAP],
)

_BEST = {
    "threads": "The thread count that is best by the region's objective.",
    "affinity": "The affinity of the best setting at the best thread count.",
    "schedule": "The schedule and chunk of the best setting at the best thread count.",
}
_PART = " “Part” marks a sweep of only a part of the space."
SETTINGS = Section(
    "settings",
    "Best settings",
    "Best settings",
    template=TEMPLATES / "settings.html",
    findings=Deferred("hwsweep.report.dataset_findings:best_settings"),
    figures=[
        *(
            FigureSpec(
                f"best_{parameter}",
                f"Best {parameter}",
                f"{meaning} A cut corner means that another value is not significantly worse, so "
                "the data cannot tell them apart. A question mark means that the shard was "
                "disturbed, capped, unfinished or of one round.",
                partial(_best("numbers"), parameter=parameter),
                partial(_best("draw"), parameter=parameter),
                selectors=SHARDS,
            )
            for parameter, meaning in _BEST.items()
        ),
        FigureSpec(
            "spread",
            "The spread of times",
            "The median times of the configurations that worked. The further the median lies from "
            f"1, the more tuning gains.{_PART}",
            _spaces("spreads"),
            _spaces("draw_spreads"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "effects",
            "Each parameter's effect",
            "The median and quartiles of all configurations that have a value, at each region's "
            "largest size. Labels name the best and worst value. Constraints tie some parameters "
            f"together, so an effect may be another's.{_PART}",
            _spaces("parameter_effects"),
            _spaces("draw_effects"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "labels",
            "Best OpenMP settings",
            "Gain is in speed, over the default. Tied counts the other thread counts and settings "
            "that are not significantly worse.",
            _tables("labels"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "fastest",
            "Fastest configurations",
            "Gain is over the median configuration.",
            _tables("fastest"),
            selectors=SHARDS,
        ),
    ],
)

_HELD = (
    "Cores are ranks × threads. The other parameters are held at the values above each panel: the "
    "best that ran on enough core counts."
)
_FRONT = (
    "Each mark is a configuration's median. On the Pareto front, one gains only if the other "
    f"loses. The fastest and the best are named above each panel.{_PART}"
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
            "Each value is compared with the reference in all pairs of configurations that differ "
            "in nothing else. A bar spans those pairs, so a long one means that the effect depends "
            "on other parameters, or is noisy. A value with no pair is fitted, with a 95% "
            "interval, on the assumption that effects do not depend on each other. Parameters that "
            f"only change together share a row. The CSV has every value.{_PART}",
            _parameters("numbers"),
            _parameters("draw"),
            selectors=SHARDS,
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
                f"{_HELD} {note}{_PART}",
                partial(_cores("numbers"), quantity=quantity),
                partial(_cores("draw"), quantity=quantity),
                selectors=SHARDS,
            )
            for name, title, quantity, note in (
                (
                    "strong_scaling",
                    "Strong scaling",
                    "speedup",
                    "The baseline is the fastest run on the fewest cores, and bars span the "
                    "rounds. This assumes that the problem does not grow with the ranks.",
                ),
                ("objective_by_cores", "The objective by cores", "value", "A ring marks the best."),
            )
        ),
        FigureSpec(
            "time_shares",
            "Where the time goes",
            "A region's mean time times its calls, over the whole run's time, in the best "
            "configuration. A region includes those within it, so shares may add up to over 100%.",
            _shares("numbers"),
            _shares("draw"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "best",
            "Best configurations of applications",
            "Gain is in the objective, over the median configuration. Tied counts the others that "
            "are not significantly worse.",
            Deferred("hwsweep.report.application_tables:best"),
            selectors=SHARDS,
        ),
        FigureSpec(
            "ties",
            "The best configurations and their ties",
            "Each region and size has its best first, then all that are not significantly worse.",
            Deferred("hwsweep.report.application_tables:ties"),
            selectors=SHARDS,
        ),
    ],
)

MOST_ROWS, MOST_COUNTERS = 3000, 50
_SAMPLE = f"over up to {MOST_ROWS:,} signatures, shared equally among the regions"
_RESAMPLED = "95% interval, from resampling whole sizes or configurations"
SIGNATURES = Section(
    "signatures",
    "Signatures",
    "The signatures",
    from_counters=True,
    figures=[
        FigureSpec(
            "pca",
            "Principal components of the signatures",
            f"Counters are scaled as for the models, {_SAMPLE}. Regions that lie apart are easy to "
            f"recognise. Each component's share of the variance has a {_RESAMPLED}.",
            _signatures("component_numbers"),
            _signatures("draw_components"),
            selectors=(*SHARDS, "counters"),
            from_counters=True,
        ),
        FigureSpec(
            "correlation",
            "Counter correlation",
            f"Rank correlation of the normalised counters {_SAMPLE}. Like counters stand together. "
            f"A dot means that the {_RESAMPLED}, includes 0. Of more than {MOST_COUNTERS} "
            "counters, one stands for each cluster.",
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
            "Left of 1, the platform is faster than its baseline. A dot is a geometric mean over "
            "the configurations that both timed. The bars come from the rounds, allow for "
            f"{DRIFT:.0%} of drift, and hold together at 95% for a pair of platforms; one round "
            "gives none. A star marks a size that is not the same problem on both, as with other "
            "caches. The CSV file has every size, and the counters that moved most.",
            _comparison("numbers"),
            _comparison("draw"),
            selectors=SHARDS,
            compares_platforms=True,
        ),
        FigureSpec(
            "portability",
            "One platform's best configuration on the others",
            "Its time there over that of the best configuration there, at each kernel's largest "
            f"shared size. The range below is of all configurations within {NEAR_BEST - 1:.0%} of "
            "the best where it was tuned, any of which a tuner might have picked. Partial sweeps "
            "are left out.",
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
            "The coefficient of variation of a configuration's repetitions, without outliers: the "
            "median over the configurations, and the 10th to the 90th percentile. The square is "
            "the run time's.",
            _noise("numbers"),
            _noise("draw"),
            selectors=(*SHARDS, "counters"),
            from_counters=True,
        ),
        FigureSpec(
            "cleaning",
            "Rows kept and set aside",
            "Nothing is deleted from the store.",
            _tables("cleaning"),
        ),
    ],
)

# Each platform's part of the page begins with these.
LEADING = (APPLICATIONS, SCALING, SETTINGS, ROOFLINE, SIGNATURES)

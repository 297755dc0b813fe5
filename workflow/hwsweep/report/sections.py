"""The sections of the page that show a dataset without any model, with their figures."""

from functools import partial

from hwsweep.dataset.near_best import NEAR_BEST
from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import SHARDS, TEMPLATES, FigureSpec, Section

_scaling = deferred_in("hwsweep.report.figures.scaling")
_best = deferred_in("hwsweep.report.figures.best_settings")
_spaces = deferred_in("hwsweep.report.figures.spaces")
_signatures = deferred_in("hwsweep.report.figures.signatures")
_portability = deferred_in("hwsweep.report.figures.portability")
_noise = deferred_in("hwsweep.report.figures.noise")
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
    ],
)

_BEST = {
    "threads": "The thread count that is best by the study's objective.",
    "affinity": "The affinity of the fastest setting at the best thread count.",
    "schedule": "The schedule and chunk of the fastest setting at the best thread count.",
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
            "Gain is over the default. Tied counts the other thread counts and settings that are "
            "not significantly worse.",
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
        )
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
LEADING = (SCALING, SETTINGS, SIGNATURES)

"""Its part of the page, with its figures and tables."""

from functools import partial
from pathlib import Path

from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import FigureSpec, Section

_figures = deferred_in("hwsweep.analyses.identify.figures")
SECTION = Section(
    "identification",
    "Identification",
    "Identifying a region from its counters",
    template=Path(__file__).with_name("section.html"),
    findings=Deferred("hwsweep.analyses.identify.findings:findings"),
    from_counters=True,
    figures=[
        FigureSpec(
            "members",
            "Members against the ensemble",
            "Accuracy on held-out signatures. Intervals resample regions and sizes, not rows. The "
            "gap between the protocols is how much shuffling flatters.",
            _figures("member_scores"),
            _figures("draw_members"),
            from_counters=True,
        ),
        FigureSpec(
            "roc",
            "ROC curves",
            "Each region against the rest, averaged over the regions. The band spans the "
            "ensemble's worst to its best region, and the AUC is the ensemble's.",
            _figures("roc"),
            _figures("draw_roc"),
            from_counters=True,
        ),
        *(
            FigureSpec(
                name,
                f"Confusion matrix, {protocol}",
                "What the ensemble took each region's held-out signatures for, under the "
                f"{protocol} protocol.",
                partial(_figures("confusion"), protocol=protocol),
                _figures("draw_confusion"),
                selectors=("regions",),
                from_counters=True,
            )
            for name, protocol in (("confusion", "strict"), ("confusion_published", "published"))
        ),
        FigureSpec(
            "scores",
            "Identification scores",
            "Means over the regions.",
            _figures("score_table"),
            from_counters=True,
        ),
    ],
)

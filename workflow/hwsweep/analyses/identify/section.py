"""Its part of the page, with its figures and tables."""

from functools import partial
from pathlib import Path

from hwsweep.deferred import Deferred, deferred_in
from hwsweep.report.declarations import FigureSpec, Section

_figures = deferred_in("hwsweep.analyses.identify.figures")
_PROTOCOLS = {
    "strict": "The strict protocol tests on sizes or configurations left out of training.",
    "published": "The published protocol tests on shuffled rows, so repetitions of one "
    "configuration are both trained and tested on.",
}
_BOTH = " ".join(_PROTOCOLS.values())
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
            "Accuracy of identifying a region from its counters",
            "Dots give the share of held-out signatures that each model assigns to the right "
            "region, and bars its 95% confidence interval from resampling regions and sizes. The "
            "ensemble weights its four members, the plain vote counts them equally, and the "
            f"baseline always names the most common region. {_BOTH}",
            _figures("member_scores"),
            _figures("draw_members"),
            from_counters=True,
        ),
        FigureSpec(
            "roc",
            "ROC curves for identifying a region from its counters",
            "Each curve is a model's true positive rate in telling one region from all the others, "
            "averaged over the regions. The band reaches from the ensemble's worst region to its "
            "best, and the diagonal is what guessing achieves. AUC is the area under the curve, as "
            f"a mean over the regions. {_BOTH}",
            _figures("roc"),
            _figures("draw_roc"),
            from_counters=True,
        ),
        *(
            FigureSpec(
                name,
                f"Confusion matrix of the ensemble, {protocol} protocol",
                "Each row shows, in percent, which regions the ensemble named for one region's "
                "held-out signatures, whose number is in brackets. The diagonal holds the right "
                f"answers, and a white cell none at all. {_PROTOCOLS[protocol]}",
                partial(_figures("confusion"), protocol=protocol),
                _figures("draw_confusion"),
                selectors=("regions",),
                from_counters=True,
            )
            for name, protocol in (("confusion", "strict"), ("confusion_published", "published"))
        ),
        FigureSpec(
            "scores",
            "Scores for identifying a region from its counters",
            "Accuracy is the share of held-out signatures that are assigned to the right region. "
            f"The other scores are means over the regions, and 1 is perfect. {_BOTH}",
            _figures("score_table"),
            from_counters=True,
        ),
    ],
)

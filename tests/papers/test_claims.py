import numpy as np
import pytest
from scipy import stats

from millwatch.papers.claims import Lead, Verdict, reaches, worst


def test_a_lead_has_students_interval_over_the_groups():
    differences = np.random.default_rng(0).normal(0.3, size=(8, 5))
    lead = Lead.of(differences.ravel(), np.repeat(np.arange(8), 5))
    expected = stats.ttest_1samp(differences.mean(axis=1), 0).confidence_interval()
    assert (lead.low, lead.high) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("differences", "verdict"),
    [
        ([2, 3, 2], "held"),
        ([-2, -3, -2], "failed"),
        ([0, 0], "failed"),
        ([3, -1], "unclear"),
        ([5], "unclear"),
    ],
)
def test_verdicts_on_leads(differences, verdict):
    assert Lead.of(differences).verdict == verdict


def test_verdicts_on_figures():
    assert [reaches(90, 95, claimed) for claimed in (90, 93, 96)] == ["held", "unclear", "failed"]
    assert worst([Verdict.HELD, Verdict.UNCLEAR]) == "unclear"
    assert worst([Verdict.FAILED, Verdict.UNCLEAR]) == "failed"

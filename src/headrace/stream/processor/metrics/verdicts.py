"""The confusion matrix of verdicts against labels: spam caught and ham blocked."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from headrace.stream.settings import Settings


def verdict_scores(tallies: Iterable[Mapping[str, int]], settings: Settings) -> dict[str, Any]:
    """Add up the shards' tallies, whose keys are like `spam_as_unsure`."""
    counts = Counter(
        {f"{truth}_as_{said}": 0 for truth in ("spam", "ham") for said in ("spam", "ham", "unsure")}
    )
    for tally in tallies:
        counts.update(tally)
    spam = counts["spam_as_spam"] + counts["spam_as_ham"] + counts["spam_as_unsure"]
    ham = counts.total() - spam
    unsure = counts["spam_as_unsure"] + counts["ham_as_unsure"]
    return {
        "positive": settings.positive,
        "budget": settings.false_positive_budget,
        "spam_caught": counts["spam_as_spam"] / spam if spam else None,
        "ham_blocked": counts["ham_as_spam"] / ham if ham else None,
        "unsure": unsure / (spam + ham) if spam + ham else None,
        "spam": spam,
        "ham": ham,
        **counts,
    }

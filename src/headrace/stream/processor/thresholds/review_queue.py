"""The review queue: unlabelled messages whose verdict was unsure."""

from itertools import islice

from msgspec import Struct

from headrace.learners.model import Features

MAX_REVIEW_ITEMS = 200
_EXCERPT = 200
_HEADINGS = ("subject", "title")


class ReviewItem(Struct):
    excerpt: str
    probability: float | None
    """Of the positive class. It is None if the model gave that class none."""

    def certainty(self) -> float:
        """For uncertainty sampling: the least certain message is the most worth labelling."""
        return 0.5 if self.probability is None else abs(self.probability - 0.5)


def note(
    review_queue: dict[str, ReviewItem], id: str, x: Features, probability: float | None
) -> None:
    """Add a message, and evict the oldest."""
    review_queue[id] = ReviewItem(excerpt(x), probability)
    if len(review_queue) > MAX_REVIEW_ITEMS:
        del review_queue[next(iter(review_queue))]


def excerpt(x: Features) -> str:
    """Show enough of a message, on one line, for a person to label it.

    >>> excerpt(Features({"size": 3.0}, {}, {"body": "Call\\n now", "subject": "You won"}))
    'You won | Call now | size=3.0'
    """
    names = sorted(x.texts, key=lambda name: name.lower() not in _HEADINGS)
    texts = [x.texts[name][: 5 * _EXCERPT] for name in names[:_EXCERPT]]
    others = islice((x.categories | x.numbers).items(), _EXCERPT)
    whole = " | ".join([*texts, *(f"{name}={value}" for name, value in others)])
    return " ".join(whole.split())[:_EXCERPT]

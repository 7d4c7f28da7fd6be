"""Both text classifiers say why."""

from math import log

import pytest

from headrace.learners.model import Features
from tests.learners.streams import stored, trained

each_model = pytest.mark.parametrize("name", ["linear", "multinomial-nb"])
EXAMPLES = [
    (Features({}, {"known": known}, {"sms": f"{word} is here {when}"}), y)
    for when in ["today", "now", "again"] * 10
    for word, known, y in [("prize", "no", "spam"), ("lunch", "yes", "ham")]
]
MIXED = Features(texts={"sms": "Prize, or lunch today?"})


@each_model
def test_words_weigh_for_and_against(name):
    model = trained(name, "classification", EXAMPLES)
    before = stored(model)
    for_spam, for_ham = (dict(model.explain(MIXED, label, 2)) for label in ("spam", "ham"))
    assert for_spam["sms:prize"] > 0 > for_spam["sms:lunch"]
    assert for_ham == pytest.approx({word: -weight for word, weight in for_spam.items()})
    assert len(for_spam) == 2
    assert stored(model) == before


@each_model
def test_a_category_is_a_reason(name):
    model = trained(name, "classification", EXAMPLES)
    ((reason, weight),) = model.explain(Features({}, {"known": "no"}), "spam", 5)
    assert reason == "known=no"
    assert weight > 0


@each_model
def test_there_is_nothing_to_say_without_the_label_and_a_rival(name):
    assert trained(name, "classification", []).explain(MIXED, "spam", 5) == []
    assert trained(name, "classification", EXAMPLES[:1]).explain(MIXED, "spam", 5) == []
    assert trained(name, "classification", EXAMPLES).explain(MIXED, "news", 5) == []


@each_model
def test_a_description_starts_with_the_most_telling_word(name):
    telling = trained(name, "classification", EXAMPLES).describe()["telling"]
    assert "sms:prize" in list(telling["spam"])[:2]
    assert "sms:lunch" in list(telling["ham"])[:2]


@pytest.mark.parametrize("text", ["prize today", "免费 lunch, 🎉 ...", " ", "é" * 5_000])
def test_linear_reasons_add_up_to_the_change_in_log_odds(text):
    model = trained("linear", "classification", EXAMPLES)
    x = Features(texts={"sms": text})
    with_text, without = (log(p["spam"] / p["ham"]) for p in map(model.predict, [x, Features()]))
    total = sum(weight for _, weight in model.explain(x, "spam", 1_000))
    assert total == pytest.approx(with_text - without)

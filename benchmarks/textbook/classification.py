"""cirrhosis, diabetes, the college's students and the digits."""

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.textbook.splits import held_out, prefixed, read, splits_of

DEPTHS = [2, 3, 4, 6]


def cirrhosis(count):
    columns = ["Bilirubin", "Cholesterol", "Albumin", "Copper", "Status"]
    return splits_of(read("cirrhosis").dropna()[columns], "Status", count)


def diabetes(count):
    return splits_of(read("diabetes"), "Outcome", count)


def college(count):
    return splits_of(read("CollegeCompletionData"), "Completion", count)


def digits(count):
    return splits_of(load_digits(as_frame=True).frame, "target", count)


def bayes(split):
    """Both answers for every test row, so that they can be compared row by row."""
    online = split.learn("gaussian-nb").predict(split.test)["value"].to_numpy(str)
    batch, truth = split.fit(GaussianNB()).astype(str), split.truth.to_numpy(str)
    return {
        "agreement": accuracy_score(batch, online),
        **prefixed("bayes", _marks(truth, online)),
        **prefixed("batch bayes", _marks(truth, batch)),
    }


def trees(split):
    plain = split.learn("tree")
    race = split.learn("tree", parameters={"tree": {"max_depth": DEPTHS}})
    tree = DecisionTreeClassifier(random_state=0)
    return {
        "tree": held_out(plain, "accuracy")["tree"],
        "tuned": held_out(race, "accuracy")["answer"],
        "batch tree": batch_accuracy(split, tree),
        "batch tuned": batch_accuracy(split, GridSearchCV(tree, {"max_depth": DEPTHS})),
    }


def pruning(split):
    tree = DecisionTreeClassifier(random_state=0)
    pruned = GridSearchCV(tree, {"ccp_alpha": [0.0, 0.01, 0.02, 0.05]})
    return {
        **held_out(split.learn("tree"), "accuracy"),
        "batch pruned": batch_accuracy(split, pruned),
    }


def rivals(split):
    logistic = make_pipeline(StandardScaler(), LogisticRegression())
    return {
        **held_out(split.learn("arf", "linear"), "accuracy"),
        "batch forest": batch_accuracy(split, RandomForestClassifier(random_state=0)),
        "batch linear": batch_accuracy(split, logistic),
    }


def images(split):
    return {
        **held_out(split.learn("gaussian-nb", "arf", "fast-forest"), "accuracy"),
        "batch bayes": batch_accuracy(split, GaussianNB()),
        "batch forest": batch_accuracy(split, RandomForestClassifier(random_state=0)),
    }


def batch_accuracy(split, estimator):
    return accuracy_score(split.truth, split.fit(estimator))


def _marks(truth, answers):
    marks = {"accuracy": accuracy_score(truth, answers)}
    if set(truth) == {"0", "1"}:
        marks["specificity"], marks["sensitivity"] = recall_score(truth, answers, average=None)
    return marks

"""Run every case, and lay its figures out beside scikit-learn's and the published ones."""

from benchmarks.page import table
from benchmarks.textbook import classification as classes
from benchmarks.textbook import growth, no_target, regression, steps
from benchmarks.textbook.splits import SPLITS, on_each
from tests.needs import ROOT

# A row is the method, its published figure, and the names of scikit-learn's and headrace's.
ROWS = {
    ("temps", "MAE"): [
        ("Forest, `arf`", 3.91, "batch forest", "arf"),
        ("Forest, `fast-forest`", "", "batch forest", "fast-forest"),
        ("Forest, `bagging`", "", "batch forest", "bagging"),
        ("Forest, `mondrian`", "", "batch forest", "mondrian"),
        ("Linear regression, `linear`", "", "batch linear", "linear"),
    ],
    ("temps", "importance"): [
        (f"`{column}` in `arf`", published, f"batch share {column}", f"share {column}")
        for column, published in [
            ("temp_1", 0.62),
            ("average", 0.19),
            ("forecast_acc", 0.06),
            ("forecast_noaa", 0.04),
            ("week", "about 0"),
        ]
    ],
    ("Prestige", "MSE"): [
        ("Forest, `arf`", 51.0, "batch forest", "arf"),
        ("Tuned forest, `arf`", 42.4, "batch tuned", "tuned"),
        ("Forest, `fast-forest`", "", "batch forest", "fast-forest"),
        ("Linear regression, `linear`", "", "batch linear", "linear"),
    ],
    ("cirrhosis", "accuracy"): [
        ("`gaussian-nb`", 0.71, "batch bayes accuracy", "bayes accuracy"),
        ("Forest, `arf`", "", "batch forest", "arf"),
        ("Logistic regression, `linear`", "", "batch linear", "linear"),
    ],
    ("diabetes", "accuracy"): [
        ("`gaussian-nb`", 0.758, "batch bayes accuracy", "bayes accuracy"),
        ("Its sensitivity", 0.566, "batch bayes sensitivity", "bayes sensitivity"),
        ("Its specificity", 0.86, "batch bayes specificity", "bayes specificity"),
        ("`tree`", 0.725, "batch tree", "tree"),
        ("Tuned `tree`", 0.758, "batch tuned", "tuned"),
        ("Forest, `arf`", "", "batch clean", "clean"),
        ("The same, with 50 columns of noise", "", "batch noisy", "noisy"),
        ("The same, then 8 columns selected", "", "batch selected", "selected"),
    ],
    ("CollegeCompletionData", "accuracy"): [("Pruned `tree`", "", "batch pruned", "tree")],
    ("digits", "accuracy"): [
        ("`gaussian-nb`", "", "batch bayes", "gaussian-nb"),
        ("Forest, `fast-forest`", "", "batch forest", "fast-forest"),
        ("Forest, `arf`", "", "batch forest", "arf"),
    ],
    ("digits", "variance explained"): [("PCA, 10 components", "", "batch pca", "pca")],
    ("DBScanExample", "ARI"): [
        ("`kmeans`", "", "batch kmeans", "kmeans"),
        ("`density`", "", None, "density"),
    ],
    ("FungusLocations", "ARI"): [
        ("`kmeans`", "", "batch kmeans", "kmeans"),
        ("`density`", "", None, "density"),
    ],
    ("Shuttle", "ROC AUC"): [("`IsolationForest`, `anomaly`", "", "batch", "anomaly")],
}
FORMS = {"MAE": ".2f", "MSE": ".1f"}


def measure(options):
    yield table(
        ["Data", "Method", "Published", "scikit-learn", "headrace"],
        _rows(_run_cases(options.repeats or SPLITS, options.rows)),
    )
    points = growth.measure(options)
    if options.is_full:
        growth.plot(points, ROOT / "docs" / "textbook.png")
    yield table(
        ["Rows", *growth.FORESTS],
        ([f"{rows:,}", *_point_cells(point)] for rows, point in points.iterrows()),
        "A batch forest and `fast-forest` as the rows grow, in accuracy and peak memory:",
    )


def _run_cases(splits, limit):
    """Give each data set's figures, with a row for each split."""
    diabetes = on_each(classes.diabetes(splits), classes.bayes, classes.trees)
    return {
        "temps": on_each(regression.temps(splits), regression.errors_and_importance),
        "Prestige": on_each(regression.prestige(splits), regression.squared_errors),
        "cirrhosis": on_each(classes.cirrhosis(splits), classes.bayes, classes.rivals),
        "diabetes": diabetes.join(on_each(steps.noisy_diabetes(splits), steps.selection)),
        "CollegeCompletionData": on_each(classes.college(splits), classes.pruning),
        "digits": on_each(classes.digits(splits), classes.images, steps.pca),
        "DBScanExample": no_target.ring(splits),
        "FungusLocations": no_target.fungus(splits),
        "Shuttle": no_target.shuttle(limit),
    }


def _rows(found):
    for (data, score), methods in ROWS.items():
        form = FORMS.get(score, ".3f")
        for number, (method, published, *names) in enumerate(methods):
            figures = (_mean(found[data][name], form) if name else "" for name in names)
            yield ["" if number else f"{data}, {score}", method, published, *figures]


def _mean(figures, form):
    mean = format(figures.mean(skipna=False), form)
    return mean if len(figures) == 1 else f"{mean} ± {figures.std():{form}}"


def _point_cells(point):
    pairs = zip(point["accuracy"], point["memory"], strict=True)
    return (f"{accuracy:.3f}, {memory:.0f} MB" for accuracy, memory in pairs)

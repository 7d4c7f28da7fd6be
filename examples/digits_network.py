"""A neural network reads handwritten digits: scikit-learn's MLP, as a River estimator."""

from river import compat, preprocessing
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

import headrace

images = load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
new, known = images[:360], images[360:]

network = MLPClassifier(hidden_layer_sizes=(64,), random_state=0)
model = preprocessing.StandardScaler() | compat.convert_sklearn_to_river(network, list(range(10)))

# The network makes an optimiser and a label encoder as it learns, so name their modules.
modules = ["sklearn.neural_network", "sklearn.preprocessing"]
result = headrace.learn(
    known, "target", models=[model, "gaussian-nb"], modules=modules, holdout=new
)
print(f"Accuracy on {len(new)} new images, after one pass:")
print(result.scores["holdout", "accuracy"].round(3).to_string())

"""A classifier of handwritten digits, as one graph over four tiles for any batch size.

It needs scikit-learn, which trains it and ships the data: the UCI set "Optical Recognition of
Handwritten Digits", by E. Alpaydin and C. Kaynak.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from ipu_graph import Graph, Scratchpad, weight
from ipu_graph.operators import GEMM, ReLU, Softmax

MAX_BATCH = 256


class Classifier(Graph):
    def __init__(self, w1, b1, w2, b2):
        self.w1, self.b1, self.w2, self.b2 = map(weight, (w1, b1, w2, b2))

    def body(self, images, *, n: Scratchpad[np.int32]):
        # The first step deals the rows out to four tiles, and the others follow them there.
        hidden = GEMM.step(images[:n], self.w1, num_tiles=4)
        hidden = ReLU.step(hidden + self.b1.broadcast_to(hidden.shape)[:n])
        scores = hidden @ self.w2
        return Softmax.step(scores + self.b2.broadcast_to(scores.shape)[:n])

    def predict(self, images):
        batch, digits = np.zeros((MAX_BATCH, 64), np.float32), np.zeros(len(images), int)
        for start in range(0, len(images), MAX_BATCH):
            n = min(MAX_BATCH, len(images) - start)
            batch[:n] = images[start : start + n]
            digits[start : start + n] = self(batch, n=n)[:n].argmax(axis=1)
        return digits


def train(images, labels):
    model = MLPClassifier((32,), solver="lbfgs", alpha=0.1, tol=1e-3, random_state=0)
    model.fit(images, labels)
    (w1, w2), (b1, b2) = model.coefs_, model.intercepts_
    return [array.astype(np.float32) for array in (w1, b1, w2, b2)]


def predict_in_numpy(images, w1, b1, w2, b2):
    return (np.maximum(images @ w1 + b1, 0) @ w2 + b2).argmax(axis=1)


def main():
    pixels, labels = load_digits(return_X_y=True)
    images = (pixels / 16).astype(np.float32)
    seen, unseen, seen_labels, unseen_labels = train_test_split(images, labels, random_state=0)
    parameters = train(seen, seen_labels)
    classifier = Classifier(*parameters)
    for n in (1, 63, 65, 200, len(unseen)):
        digits = classifier.predict(unseen[:n])
        np.testing.assert_array_equal(digits, predict_in_numpy(unseen[:n], *parameters))
        print(f"a batch of {n}: the same predictions as NumPy")
    right = np.sum(digits == unseen_labels)
    print(f"{right} of {len(unseen)} unseen digits are right; images: {len(classifier.versions)}")


if __name__ == "__main__":
    main()

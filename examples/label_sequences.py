"""Label each step of a noisy sequence with a structured SVM.

The labels follow a Markov chain, and each step shows its label through heavy noise. A classifier
that sees one step at a time is often wrong. One that scores whole sequences also learns which
labels follow which.
"""

import numpy as np

from gramian import LinearSVC, StructuredSVM

LABELS = 4


def joint_feature(x, y):
    """The sum of the steps given each label, and how often each label follows each."""
    marks = np.eye(LABELS)[y]
    return np.append(marks.T @ x, marks[:-1].T @ marks[1:])


def hamming(truth, y):
    return np.count_nonzero(truth != y)


def viterbi(w, x, truth):
    """The best labelling. In training, each wrong label earns the 1 that it adds to the loss."""
    emission, transition = np.split(w, [-(LABELS**2)])
    scores, transition = x @ emission.reshape(LABELS, -1).T, transition.reshape(LABELS, LABELS)
    if truth is not None:
        scores += truth[:, None] != np.arange(LABELS)
    for t in range(1, len(x)):
        scores[t] += (scores[t - 1, :, None] + transition).max(axis=0)
    path = [scores[-1].argmax()]
    for t in reversed(range(len(x) - 1)):
        path.append((scores[t] + transition[:, path[-1]]).argmax())
    return np.array(path[::-1])


def sequences(count, rng):
    """Labels that mostly step on round a cycle, and noisy views of them."""
    steps = [rng.random(rng.integers(5, 15)) < 0.9 for _ in range(count)]
    labels = [(rng.integers(LABELS) + moves.cumsum()) % LABELS for moves in steps]
    return [np.eye(LABELS)[y] + rng.normal(0, 0.7, (len(y), LABELS)) for y in labels], labels


def main():
    rng = np.random.default_rng(0)
    (X, y), (X_new, y_new) = sequences(100, rng), sequences(200, rng)
    chain = StructuredSVM(joint_feature, hamming, viterbi).fit(X, y)
    alone = LinearSVC().fit(np.vstack(X), np.concatenate(y))

    truth = np.concatenate(y_new)
    print(chain.certificate_)
    print(f"one step at a time: {alone.score(np.vstack(X_new), truth):.0%} of new labels right")
    print(f"whole sequences:    {np.mean(np.concatenate(chain.predict(X_new)) == truth):.0%}")


if __name__ == "__main__":
    main()

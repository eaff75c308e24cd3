from collections import Counter

import numpy as np
from sklearn.metrics import confusion_matrix

from mlci.reporting.html.confusion import matrices


def drawn(classes, rows=3_000):
    random = np.random.default_rng(0)
    labels = random.choice(classes, rows)
    predictions = np.where(random.random(rows) < 0.6, labels, random.choice(classes, rows))
    pairs = Counter(zip(labels.tolist(), predictions.tolist(), strict=True))
    found = {one.title: one for one in matrices([(*pair, n) for pair, n in pairs.items()])}
    return labels, predictions, found


def part(names, separator, at):
    return np.array([name.split(separator)[at] for name in names])


def test_plain_classes_are_in_their_own_order():
    labels, predictions, found = drawn([10, 2, 1])
    assert found["All classes"].labels == ["1", "2", "10"]
    assert found["All classes"].counts == confusion_matrix(labels, predictions).tolist()
    assert list(drawn(["N/A", "yes", "a|b"])[2]) == ["All classes"]


def test_a_hierarchy_is_nested():
    labels, predictions, found = drawn(["pet/cat", "pet/dog", "car/van", "car/bus", "tree"])
    assert list(found) == ["All classes: top level", "All classes: car", "All classes: pet"]
    top = [part(names, "/", 0) for names in (labels, predictions)]
    assert found["All classes: top level"].counts == confusion_matrix(*top).tolist()
    pets = found["All classes: pet"]
    assert (pets.labels, pets.predictions) == (["cat", "dog"], ["cat", "dog", "(elsewhere)"])
    within = np.where(top[1] == "pet", predictions, "zzz")
    expected = confusion_matrix(labels, within, labels=["pet/cat", "pet/dog", "zzz"])
    assert pets.counts == expected[:2].tolist()


def test_several_outputs_are_shown_alone_and_conditioned():
    labels, predictions, found = drawn(["cat|in", "cat|out", "dog|in", "dog|out"])
    kinds, guessed = part(labels, "|", 0), part(predictions, "|", 0)
    assert found["All outputs together"].counts == confusion_matrix(labels, predictions).tolist()
    assert found["Output 1"].counts == confusion_matrix(kinds, guessed).tolist()
    outside = part(labels, "|", 1) == "out"
    expected = confusion_matrix(kinds[outside], guessed[outside])
    assert found["Output 1, where output 2 is out"].counts == expected.tolist()


def test_many_classes_are_folded_and_no_row_is_lost():
    (matrix,) = drawn(range(500))[2].values()
    assert (len(matrix.labels), matrix.labels[-1]) == (13, "(others)")
    assert np.sum(matrix.counts) == 3_000

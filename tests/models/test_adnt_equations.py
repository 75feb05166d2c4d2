import math
from types import SimpleNamespace

import pytest
import torch
from helpers import batch_of, distance, entropy, mean, randn, randomise, softmax
from hypothesis import given
from hypothesis import strategies as st

from mmda.engine.hooks.state import ClassMemoryHook
from mmda.models.layers import ClassMeans, MovingAverage
from mmda.models.layers.functional import group_sums
from mmda.models.losses import AdaptiveReverseCrossEntropy, CentreLoss, JointCrossEntropy
from mmda.models.necks import CADM, ClassMemory
from mmda.structures import Batch

MAPS = dict(
    contrary=lambda s: [(1 - a) / sum(1 - b for b in softmax(s)) for a in softmax(s)],
    plain=softmax,
    negated=lambda s: softmax([-value for value in s]),
    uniform=lambda s: [1 / len(s)] * len(s),
)


@pytest.mark.parametrize('attention', MAPS)
def test_cadm_is_eqs_1_to_8(attention):
    cadm, batch, f = randomise(CADM(5, 3, attention, hidden=4)), batch_of((2, 3, 2)), randn(7, 5)
    history = randn(3, 5)
    cadm.style.commit(history)
    with torch.no_grad():
        outputs = cadm(batch, f)
        for g in range(3):
            query = cadm.query(mean(f[batch.domain == g]))
            weights = MAPS[attention]([query @ cadm.key(row) / math.sqrt(5) for row in f])
            centroid = sum(w * cadm.value(row) for w, row in zip(weights, f, strict=True))
            torch.testing.assert_close(outputs['style_centroids'][g], centroid)
            average = 0.95 * history[g] + 0.05 * centroid
            for i in (batch.domain == g).nonzero()[:, 0]:
                fused = f[i] + cadm.mlp(torch.cat([f[i], average]))
                torch.testing.assert_close(outputs['features'][i], fused)
    assert torch.equal(cadm.style.value, history)


def test_cadm_starts_as_the_identity():
    f = torch.randn(4, 5)
    assert torch.equal(CADM(5, 2)(batch_of((2, 2)), f)['features'], f)


def test_moving_average_is_seeded_by_its_first_value():
    average, values = MovingAverage('x', (2,), 0.05).double(), randn(3, 2)
    for value in values:
        average.commit(value)
    expected = 0.95 * (0.95 * values[0] + 0.05 * values[1]) + 0.05 * values[2]
    torch.testing.assert_close(average.value, expected)


@given(st.integers(1, 8))
def test_a_prediction_ignores_the_rest_of_its_batch(rows):
    cadm, f = randomise(CADM(5, 3)).eval(), randn(rows, 5)
    cadm.style.commit(randn(3, 5))
    alone = [cadm(Batch.of(row[None], 2), row[None])['features'] for row in f]
    torch.testing.assert_close(cadm(Batch.of(f, 2), f)['features'], torch.cat(alone))


def test_class_means_are_eqs_10_and_11():
    memory, rows = ClassMeans('features', 'labels', 3, 4, rate=0.1).double(), randn(5, 4)
    memory.commit(*group_sums(rows, torch.tensor([0, 0, 1, 0, 1]), 3))
    expected = torch.stack([mean(rows[[0, 1, 3]]), mean(rows[[2, 4]]), torch.zeros(4)])
    torch.testing.assert_close(memory.means, expected)
    assert memory.known.tolist() == [True, True, False]

    h = randn(4)
    memory.commit(*group_sums(h.repeat(3, 1), torch.tensor([1, 1, 1]), 3))
    for _ in range(3):
        expected[1] = 0.9 * expected[1] + 0.1 * h
    torch.testing.assert_close(memory.means, expected)


@pytest.mark.parametrize('similarity', ['dot', 'cosine'])
def test_pseudo_labels_and_their_losses_are_eqs_9_12_13_and_18(similarity):
    neck, batch, h = ClassMemory(5, 4, similarity).double(), batch_of((3, 4)), randn(7, 5)
    centres, logits = randn(4, 5), randn(7, 4)
    neck.memory.commit(centres, torch.ones(4, 1))
    outputs, labels = neck(batch, h), batch.label.tolist()
    for i, row in enumerate(h):
        scale = [1 if similarity == 'dot' else row.norm() * c.norm() * 0.05 for c in centres]
        q = softmax([row @ c / s for c, s in zip(centres, scale, strict=True)])
        assert outputs['pseudo_logits'][i].softmax(0).tolist() == pytest.approx(q)
        labels[i] = labels[i] if i < 3 else q.index(max(q))
    assert outputs['labels'].tolist() == labels
    eq_9 = mean(distance(h[i], centres[labels[i]]) / 5 for i in range(7))
    assert CentreLoss()(batch, h, outputs['centres']).item() == pytest.approx(eq_9, rel=1e-9)
    eq_18 = mean(-math.log(softmax(logits[i])[labels[i]]) for i in range(7))
    assert JointCrossEntropy()(batch, logits, outputs['labels']).item() == pytest.approx(
        eq_18, rel=1e-9
    )


def test_arce_is_eqs_14_to_17_and_leaves_the_classifier_alone():
    logits, pseudo_logits = randn(7, 4).requires_grad_(), randn(7, 4).requires_grad_()
    terms = []
    for p, q in zip(
        map(softmax, logits.detach()[3:]), map(softmax, pseudo_logits.detach()[3:]), strict=True
    ):
        hard = q.index(max(q))
        delta = [p[j] / (1 - p[hard]) for j in range(4) if j != hard]
        reverse = -sum(p[k] * math.log(q[k]) for k in range(4))
        terms.append(reverse / math.exp(entropy(delta) / 0.7))
    loss = AdaptiveReverseCrossEntropy(tau=0.7)(batch_of((3, 4)), logits, pseudo_logits)
    assert loss.item() == pytest.approx(mean(terms), rel=1e-9)
    loss.backward()
    assert logits.grad is None
    assert pseudo_logits.grad[3:].abs().min() > 0


@pytest.mark.parametrize('classes', [2, 4])
def test_losses_stay_finite_with_certainty_and_an_absent_class(classes):
    neck, batch = ClassMemory(5, classes), batch_of((3, 3), classes)
    neck.memory.commit(torch.randn(classes, 5), (torch.arange(classes) > 0).float()[:, None])
    h, logits = torch.randn(6, 5, requires_grad=True), 1e4 * torch.eye(classes)[[0, 1] * 3]
    outputs = neck(batch, h)
    assert (outputs['labels'][3:] > 0).all()
    loss = (
        AdaptiveReverseCrossEntropy()(batch, logits, outputs['pseudo_logits'])
        + JointCrossEntropy()(batch, logits, outputs['labels'])
        + CentreLoss()(batch, h, outputs['centres'])
    )
    loss.backward()
    assert loss.isfinite()
    assert h.grad.isfinite().all()


def test_a_target_row_moves_the_centre_of_the_classifiers_class():
    neck, features = ClassMemory(2, 2, beta=0.5), torch.tensor([[3.0, 0.0], [5.0, 0.0]])
    neck.memory.commit(torch.eye(2), torch.ones(2, 1))
    batch = Batch(features, torch.tensor([0, 1]), torch.tensor([0, -1]), torch.arange(2), (1, 1))
    outputs = neck(batch, features) | dict(features=features, logits=torch.tensor([[0.0, 1]] * 2))
    assert outputs['labels'].tolist() == [0, 0]
    runner = SimpleNamespace(model=SimpleNamespace(stateful_modules=[neck.memory]))
    ClassMemoryHook().after_optimizer_step(runner, [(batch, outputs)])
    assert neck.memory.means.tolist() == [[2, 0], [2.5, 0.5]]

"""What the report says of a run in sentences, beside its verdict."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mmda.analysis.run import Run, Snapshot
from mmda.errors import listing
from mmda.structures import UNKNOWN, UNLABELLED

_FOLDS, _MOST_FOR_THE_GAP = 3, 150
_MANY_CHANGES, _RARE, _LEAST_EXPECTED = 0.4, 0.1, 3


def domain_gap(snapshot: Snapshot) -> float | None:
    """Estimate, from 0 to 1, how much better than chance a linear model tells the domains apart.

    This is half the proxy A-distance. None if there are too few images.
    """
    if snapshot.source_features is None:
        return None
    both = snapshot.source_features, snapshot.target_features
    if (rows := min(*map(len, both), _MOST_FOR_THE_GAP)) < 2 * _FOLDS:
        return None
    generator = np.random.default_rng(0)
    features = np.concatenate([side[generator.permutation(len(side))[:rows]] for side in both])
    model = make_pipeline(StandardScaler(), LogisticRegression(alpha=100, max_iter=500))
    accuracy = cross_val_score(model, features, np.repeat([0, 1], rows), cv=_FOLDS).mean()
    return max(2 * float(accuracy) - 1, 0.0)


def research_findings(run: Run) -> list[str]:
    """Say which model was kept, how the others scored, and how far apart the domains are."""
    accuracy, said = run.results['accuracy'], [run.results['selection']['reason']]
    if accuracy['selected'] is not None:
        metric, plain = run.results['metric'].replace('_', ' '), accuracy['source_only']
        beside = '' if plain is None else f', beside {plain:.1f}% before adapting'
        said.append(
            f'Its {metric} on the test images is {accuracy["selected"]:.1f}%{beside}. '
            f'The last checkpoint has {accuracy["last"]:.1f}%, and choosing with the labels (the '
            f'oracle) would give {accuracy["oracle"]:.1f}%.'
        )
    gaps = {title.lower(): domain_gap(snapshot) for title, snapshot in run.feature_spaces.items()}
    if None not in gaps.values():
        said.append(
            'The estimated gap between the domains: '
            + ', '.join(f'{gap:.2f} ({title})' for title, gap in gaps.items())
            + '. At 0 a linear classifier cannot tell their features apart; at 1 it always can. '
            'It says nothing of accuracy: removing the mean closes it for a bad model too.'
        )
    return said


def warnings(run: Run) -> list[str]:
    """Say what the reader should know that does not decide the verdict."""
    said, results = list(_rare_classes(run)), run.results
    if not run.taught.any() and (share := len(run.changed) / len(run.paths)) > _MANY_CHANGES:
        said.append(
            f'Adaptation changed {share:.0%} of the predictions, so at least one of the two '
            'models is often wrong.'
        )
    if unreadable := results['unreadable']:
        said.append(f'{len(unreadable):,} images could not be read: {listing(unreadable, 3)}.')
    if partly := results.get('partly_read'):
        said.append(f'Only part of {len(partly):,} files was used: {listing(partly, 3)}.')
    return said


def _rare_classes(run: Run) -> Iterator[str]:
    """Name the classes that are hardly ever predicted, and the cause where labels show it."""
    source = np.array(run.results.get('source_counts') or [0] * len(run.classes))
    usual = np.where(source > 0, source / max(source.sum(), 1), 1 / len(source)) * len(run.paths)
    rare = np.flatnonzero((run.counts < _RARE * usual) & (usual >= _LEAST_EXPECTED))
    truth, missed, absent = run.target.labels, [], []
    for k in (k for k in rare if run.classes[k] != UNKNOWN):
        answers = run.after.label[(truth == k) & (run.after.label != k)]
        if len(answers):
            missed.append(f'"{run.classes[k]}" for "{run.classes[np.bincount(answers).argmax()]}"')
        else:
            absent.append(f'"{run.classes[k]}"')
    if missed:
        yield (
            'The model hardly ever predicts some classes that labels show to be in the target. '
            f'It takes {listing(missed, 5)}.'
        )
    if absent:
        cause = 'Either the target lacks them, or the model takes them for other classes.'
        if (truth != UNLABELLED).all():
            cause = 'The labels show that the target has few or none of them.'
        yield f'The model never, or hardly ever, predicts {listing(absent, 10)}. {cause}'

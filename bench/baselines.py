"""Other ways to select features. Each takes (X, y, seed) and returns columns."""

import numpy as np
from protocol import SIZES, cut
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_selection import f_classif
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import metafs


def best_first(scores):
    return np.argsort(-np.nan_to_num(scores), kind="stable")


def all_features(X, y, seed):
    return np.arange(X.shape[1])


def with_knn(kind, **options):
    def select(X, y, seed):
        selector = kind(KNeighborsClassifier(), random_state=seed, **options)
        return selector.fit(X, y).get_support(indices=True)

    return select


def extra_trees(X, y, seed, *, balanced=False):
    trees = ExtraTreesClassifier(200, random_state=seed).fit(X, y)
    return cut(best_first(trees.feature_importances_), X, y, balanced=balanced)


def anova(X, y, seed):
    return cut(best_first(f_classif(X, y)[0]), X, y)


def mrmr(X, y, seed):
    """Each next column has the highest F statistic over its mean correlation with those before."""
    relevance = np.nan_to_num(f_classif(X, y)[0])
    redundancy, ranking = np.full(len(relevance), 1e-3), []
    for _ in range(min(SIZES[-1], len(relevance))):
        ranking.append(best := np.argmax(relevance / redundancy))
        relevance[best] = -1
        redundancy += np.abs(X[:, best] @ X) / len(X)
    return cut(np.array(ranking), X, y)


def l1_svm(X, y, seed):
    model = LinearSVC(penalty="l1", C=0.1, tol=1e-3, random_state=seed).fit(X, y)
    return cut(best_first(np.abs(model.coef_).sum(axis=0)), X, y)


def svm_rfe(X, y, seed):
    """Drops a fifth of the remaining columns at a time."""
    model, ranking = LinearSVC(C=0.1, tol=1e-2, random_state=seed), np.arange(X.shape[1])
    left = len(ranking)
    while left > 1:
        weights = (model.fit(X[:, ranking[:left]], y).coef_ ** 2).sum(axis=0)
        ranking[:left] = ranking[best_first(weights)]
        left = int(0.8 * left)
    return cut(ranking, X, y)


def local_search(X, y, seed):
    """After SFE: drop many columns, fewer as time passes, or add one when none would be left."""
    rng = np.random.default_rng(seed)
    scorer = metafs.SubsetScorer(X, y, estimator=KNeighborsClassifier(), random_state=seed)
    best = rng.random(X.shape[1]) < 0.5
    best_score = scorer(best)
    for share in np.linspace(0.3, 0.001, 6000):
        kept, mask = np.flatnonzero(best), best.copy()
        mask[rng.choice(kept, int(np.ceil(share * len(best))))] = False
        if not mask.any():
            mask = best.copy()
            mask[rng.integers(len(best))] = True
        if (score := scorer(mask)) >= best_score:
            best, best_score = mask, score
    return np.flatnonzero(best)


def relieff(X, y, seed):
    from fast_select import ReliefF

    model = ReliefF(n_neighbors=10, backend="cpu", n_jobs=1).fit(X, y)
    return cut(best_first(model.feature_importances_), X, y)


def boruta(X, y, seed):
    """Confirmed and tentative columns, or its two best if there are none."""
    from boruta import BorutaPy

    forest = RandomForestClassifier(max_depth=5)
    model = BorutaPy(forest, n_estimators=100, max_iter=30, random_state=seed).fit(X, y)
    columns = np.flatnonzero(model.support_ | model.support_weak_)
    return columns if len(columns) else best_first(-model.ranking_)[:2]


def abess(X, y, seed):
    """Its information criterion picks among the sizes that a ranking is cut at."""
    from abess import LogisticRegression, MultinomialRegression

    classes, codes = np.unique(y, return_inverse=True)
    varying = np.flatnonzero(X.std(axis=0) > 1e-9)
    kind = LogisticRegression if len(classes) == 2 else MultinomialRegression
    sizes = SIZES[min(len(varying), len(X) / 2, 100) > SIZES].tolist()
    weights = kind(support_size=sizes, ic_type="aic").fit(X[:, varying], codes).coef_
    return varying[weights.reshape(len(varying), -1).any(axis=1)]


def genetic(X, y, seed):
    from sklearn_genetic import GAFeatureSelectionCV

    search = GAFeatureSelectionCV(
        KNeighborsClassifier(),
        5,
        "accuracy",
        population_size=15,
        generations=20,
        verbose=False,
        n_jobs=1,
        random_state=seed,
    )
    return np.flatnonzero(search.fit(X, y).support_)

"""The network as scikit-learn estimators."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from metaopt import Array, Strategy, UsageError, parse_strategy
from metaopt.toolkit import check_integer, check_number, unknown
from metaopt_problems.fnn.activations import ACTIVATIONS
from metaopt_problems.fnn.goal import Goal
from metaopt_problems.fnn.model import Classes, Head, Model, Numbers
from metaopt_problems.fnn.network import Network
from metaopt_problems.fnn.sample import Sample, check_weights, learn_scaling
from metaopt_problems.fnn.trainer import Trainer
from metaopt_problems.fnn.training import train

MAX_EVALS = 20_000
# A search needs a tight box. In the default plan only gradients and small steps roam, and a box would hamper them.
SEARCH_BOX, DEFAULT_PLAN_BOX = 3.0, 50.0

_PARAMETERS = """

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int
        The units in each hidden layer. `()` is a linear model.
    activation : {"relu", "logistic", "tanh", "step", "identity"}
        The hidden units' function.
    loss : str or callable
        "sse", for a classifier also "cross_entropy", or `loss(y_true, y_pred)`, which returns one number to
        minimise and need not be differentiable. If rows have weights, it also gets `sample_weight=`.
    alpha : float or "auto"
        Weight decay: `alpha * sum(weights ** 2) / (2 * rows)` is added to the mean loss. "auto" chooses it by
        cross-validation on the training rows, and leaves a share of the prediction to a linear model if that helps.
    strategy : str, Strategy or None
        Any spec, such as "psocs >> lbfgs". None is a hybrid that suits the loss and the activation.
    max_evals : int or None
        The budget of the whole fit; a point with its gradient costs 2. None is at most 20,000, and ends a
        descent once it levels off or has taken 500 gradients.
    max_weight : float or None
        Weights and biases stay within plus and minus this. None is 3 for a named strategy, else 50.
    random_state : int, RandomState or None
        An int makes the fit repeatable.
"""


class _FNN(BaseEstimator):  # type: ignore[misc]
    hidden_layer_sizes: int | Sequence[int]
    activation: str
    loss: str | Callable[..., float]
    alpha: float | str
    strategy: str | Strategy | None
    max_evals: int | None
    max_weight: float | None
    random_state: Any

    def predict(self, X: Any) -> Any:
        """The prediction for each row."""
        return self._predictions(self._sums(X), self.model_.head)

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, (inputs, units). They act on scaled inputs."""
        return [self.model_.weights[place[:, :-1].T] for place in self.model_.network.places]

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases."""
        return [self.model_.weights[place[:, -1]] for place in self.model_.network.places]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.input_tags.sparse = True
        return tags

    def _predictions(self, sums: Array, head: Head) -> Any:
        raise NotImplementedError

    def _sums(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.sums(validate_data(self, X, accept_sparse="csr", reset=False))

    def _fit(self, sample: Sample, head: Head, respond: Callable[[Array, Head], Any]) -> Self:
        """A loss of the user's compares `y` with what `respond` makes of the outputs."""
        rows, targets, importance, y, row_weights, places = sample
        network, trainer = self._network(rows.shape[1], targets.shape[1]), self._trainer()
        if isinstance(self.alpha, str) and self.alpha != "auto":
            raise UsageError(f"alpha must be 'auto' or a number, at least 0, got {self.alpha!r}")
        alpha = None if self.alpha == "auto" else check_number("alpha", self.alpha, at_least=0)
        strategy = None if self.strategy is None else parse_strategy(self.strategy)
        weighted = {} if row_weights is None else {"sample_weight": row_weights.copy()}

        def user_loss(sums: Array) -> float:
            assert callable(self.loss)
            value = np.asarray(self.loss(y.copy(), respond(sums[places], head), **weighted))
            if value.size != 1 or value.dtype.kind not in "fiub":
                raise UsageError(f"loss must return one number, got {value.dtype} of shape {value.shape}")
            return float(value.item())

        scaling = learn_scaling(rows, importance)
        goal = Goal(
            network, head, scaling.apply(rows), targets, importance, 0.0, user_loss if callable(self.loss) else None
        )
        weights, (self.alpha_, _, self.linear_share_) = train(trainer, goal, strategy, alpha)
        if not trainer.curve:
            raise UsageError("the loss was NaN or infinite for every network that was tried")
        self.loss_curve_evals_, self.loss_curve_ = map(list, zip(*trainer.curve, strict=True))
        self.loss_, self.n_evals_ = self.loss_curve_[-1], trainer.spent
        self.model_: Model = Model(scaling, network, weights, head)
        return self

    def _network(self, inputs: int, outputs: int) -> Network:
        if not isinstance(self.activation, str) or self.activation not in ACTIVATIONS:
            raise unknown("activation", self.activation, ACTIVATIONS)
        layers: Any = self.hidden_layer_sizes
        layers = layers if np.iterable(layers) and not isinstance(layers, str) else [layers]
        hidden = [check_integer("each of hidden_layer_sizes", units, at_least=1) for units in layers]
        return Network([inputs, *hidden, outputs], self.activation)

    def _trainer(self) -> Trainer:
        # Without a seed, NumPy's global generator is left alone.
        seed = self.random_state
        if seed is not None and not isinstance(seed, np.random.Generator):
            whole = isinstance(seed, numbers.Integral)
            seed = check_integer("random_state", seed, at_least=0) if whole else check_random_state(seed).randint(2**31)
        box = DEFAULT_PLAN_BOX if self.strategy is None else SEARCH_BOX
        return Trainer(
            np.random.default_rng(seed),
            MAX_EVALS if self.max_evals is None else check_integer("max_evals", self.max_evals, at_least=1),
            self.max_evals is None,
            box if self.max_weight is None else check_number("max_weight", self.max_weight, above=0, at_most=1e6),
        )

    def _check_loss(self, *names: str) -> None:
        if not callable(self.loss) and self.loss not in names:
            raise UsageError(f"{unknown('loss', self.loss, names)}, or give a function of (y_true, y_pred)")


class FNNClassifier(ClassifierMixin, _FNN):  # type: ignore[misc]
    __doc__ = f"""A feed-forward network for classes, trained by any strategy. It scales its inputs.{_PARAMETERS}\
    response_method : {{"predict", "predict_proba"}}
        The method whose result a callable `loss` gets as `y_pred`.
    class_weight : dict, list of dicts, "balanced" or None
        A factor on the weight of each class's rows, as a random forest takes it.
    """

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (64,),
        activation: str = "relu",
        *,
        loss: str | Callable[..., float] = "cross_entropy",
        alpha: float | str = "auto",
        strategy: str | Strategy | None = None,
        max_evals: int | None = None,
        max_weight: float | None = None,
        random_state: Any = None,
        response_method: str = "predict",
        class_weight: Any = None,
    ) -> None:
        self.hidden_layer_sizes, self.activation, self.loss, self.alpha = hidden_layer_sizes, activation, loss, alpha
        self.strategy, self.max_evals, self.max_weight = strategy, max_evals, max_weight
        self.random_state, self.response_method, self.class_weight = random_state, response_method, class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the labels `y`: one column, or several that are predicted together."""
        self._check_loss("cross_entropy", "sse")
        responses = {"predict": self._predictions, "predict_proba": self._probabilities}
        if self.response_method not in list(responses):
            raise unknown("response_method", self.response_method, responses)
        X, y = validate_data(self, X, y, accept_sparse="csr", multi_output=True)
        y = y.toarray() if hasattr(y, "toarray") else y
        if y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        columns = y.reshape(len(y), -1).T
        for column in columns:
            # Beside a column of text, a DataFrame's numbers arrive as objects.
            check_classification_targets(column if y.ndim == 1 else column.tolist())
        classes, codes = zip(*(np.unique(column, return_inverse=True) for column in columns), strict=True)
        self.n_outputs_ = len(classes)
        self.classes_: Any = classes[0] if y.ndim == 1 else list(classes)
        head = Classes(tuple(map(len, classes)), logistic=self.loss == "sse")
        targets = np.zeros((len(y), sum(head.counts)), np.float32)
        for group, code in zip(head.groups, codes, strict=True):
            targets[np.arange(len(y)), group.start + code] = 1
        by_class = None if self.class_weight is None else compute_sample_weight(self.class_weight, y)
        sample = Sample.of(X, y, targets, check_weights(sample_weight, len(y), by_class))
        return self._fit(sample, head, responses[self.response_method])

    def predict_proba(self, X: Any) -> Any:
        """Each row's probability of each of `classes_`; with several outputs, a list of such arrays."""
        return self._probabilities(self._sums(X), self.model_.head)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy; with several outputs, the share of rows in which all are right."""
        check_is_fitted(self)
        if self.n_outputs_ == 1 or hasattr(y, "toarray"):
            return float(super().score(X, y, sample_weight))
        return float(np.average((self.predict(X) == np.asarray(y)).all(axis=1), weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _predictions(self, sums: Array, head: Head) -> Any:
        codes = head.decode(sums).T
        if self.n_outputs_ == 1:
            return self.classes_[codes[0]]
        return np.column_stack([classes[code] for classes, code in zip(self.classes_, codes, strict=True)])

    def _probabilities(self, sums: Array, head: Head) -> Any:
        assert isinstance(head, Classes)
        probabilities = head.estimates(sums)
        return probabilities if self.n_outputs_ == 1 else [probabilities[:, group] for group in head.groups]


class FNNRegressor(RegressorMixin, _FNN):  # type: ignore[misc]
    __doc__ = f"A feed-forward network for numbers, trained by any strategy. It scales inputs and targets.{_PARAMETERS}"

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (64,),
        activation: str = "relu",
        *,
        loss: str | Callable[..., float] = "sse",
        alpha: float | str = "auto",
        strategy: str | Strategy | None = None,
        max_evals: int | None = None,
        max_weight: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes, self.activation, self.loss, self.alpha = hidden_layer_sizes, activation, loss, alpha
        self.strategy, self.max_evals, self.max_weight = strategy, max_evals, max_weight
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the targets `y`: one column or several. Predictions have the same form."""
        self._check_loss("sse")
        X, y = validate_data(self, X, y, accept_sparse="csr", multi_output=True, y_numeric=True)
        y = np.asarray(y.toarray() if hasattr(y, "toarray") else y, dtype=np.float64)
        columns = y.reshape(len(y), -1)
        self.n_outputs_, self._flat = columns.shape[1], y.ndim == 1
        sample = Sample.of(X, y, columns, check_weights(sample_weight, len(y)))
        head = Numbers(learn_scaling(sample.targets, sample.importance))
        return self._fit(sample._replace(targets=head.scaling.apply(sample.targets)), head, self._predictions)

    def _predictions(self, sums: Array, head: Head) -> Any:
        return head.decode(sums)[:, 0] if self._flat else head.decode(sums)

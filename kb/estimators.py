"""Rules, reducts and cuts as scikit-learn estimators. All take frames with strings and gaps."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from kb.errors import CaseError, OptionError
from kb.reduction.reducts import reduct
from kb.rules.induction.methods import LEARNERS, induce
from kb.rules.induction.predicting import NO_ANSWER, best_classes, probabilities
from kb.rules.inference.batch import Answers
from kb.runtime.bits import Flags, Floats, Ints
from kb.tables.cases import read_cases
from kb.tables.coding import column_of
from kb.tables.discretize import discretize
from kb.tables.formats import memory
from kb.tables.orders import with_orders
from kb.tables.reading import read_table
from kb.tables.table import Cells, Table
from kb.values.attribute import Attribute, plain, write_value

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils import assert_all_finite, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'the estimators need scikit-learn; in a clone of kb, run: pip install ".[sklearn]"'
    ) from error

__all__ = ["Discretizer", "ReductSelector", "RuleClassifier"]

Cuts = Mapping[str, Iterable[object]]
# Enough to put one class ahead of its equals.
_EDGE = 1e-12


class _OnTables(BaseEstimator):  # type: ignore[misc]
    """Reads X and y as a decision table. Columns without names are x0, x1 and so on."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @property
    def _names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{index}" for index in range(self.n_features_in_)]

    def _validated(self, X: Any, *, reset: bool = False) -> Any:
        """Return X as a frame or an array. Unless `reset`, it must have the columns of `fit`."""
        framed = hasattr(X, "columns") and 0 not in X.shape
        if not reset and self._is_as_fitted(X):
            return X
        if isinstance(X, list | tuple):  # numpy would turn the numbers beside a string into text
            X = np.array(X, object)
        return validate_data(
            self, X, reset=reset, skip_check_array=framed, dtype=None, ensure_all_finite=False
        )

    def _is_as_fitted(self, X: Any) -> bool:
        """Tell that X is plainly valid. scikit-learn's check takes as long as predicting a row."""
        if hasattr(self, "feature_names_in_"):
            return list(getattr(X, "columns", ())) == self._names and len(X) > 0
        is_numeric = type(X) is np.ndarray and X.dtype.kind in "fiu"
        return is_numeric and X.shape[1:] == (self.n_features_in_,) and len(X) > 0

    def _cells(self, X: Any, *, reset: bool = False) -> pl.DataFrame:
        cells = memory.read(self._validated(X, reset=reset), "X").cells
        return cells.rename(dict(zip(cells.columns, self._names, strict=True)))

    def _table(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, **reading: Any
    ) -> tuple[Table, NDArray[Any]]:
        """Return the table, and its classes as they were given, in sorted order."""
        cells = self._cells(X, reset=True)
        numbers = [name for name, dtype in cells.schema.items() if dtype.is_numeric()]
        reading["types"] = {} if reading.get("symbolic") else dict.fromkeys(numbers, "number")
        if y is None and not self.__sklearn_tags__().target_tags.required:
            return replace(read_table(cells, decision=None, **reading), source="X"), np.zeros(0)
        name = str(getattr(y, "name", None) or "class")
        while name in cells.columns:
            name += "_"
        y, weights = _checked_classes(y), None
        check_consistent_length(cells, y)
        if sample_weight is not None:
            weights = _checked_weights(sample_weight, len(y))
            cells, y, weights = cells.filter(weights > 0), y[weights > 0], weights[weights > 0]
        table = read_table(cells, decision=None, **reading)
        labels, codes = np.unique(y, return_inverse=True)
        rows, texts = table.numbers - 1, [_text(label) for label in labels]
        decision = column_of(Attribute(name, na=()), texts, codes[rows].astype(np.int32))
        weights = None if weights is None else weights[rows]
        return replace(table, decision=decision, weights=weights, source="X"), labels


class RuleClassifier(ClassifierMixin, _OnTables):  # type: ignore[misc]
    """Classify by rules. The options are those of `induce`, `discretize` and `read_table`.

    `monotonic_cst` has 1, -1 or 0 for each column, or for some by name: more of it never lowers,
    or never raises, the class. After `fit`, `rules_` holds the rules, which `KnowledgeBase.keep`
    stores, `method_` the method that learned them, and `held_out_` its figures, if any.

    >>> model = RuleClassifier().fit([["x"], ["x"], ["y"]], ["oak", "oak", "elm"])
    >>> model.predict([["y"]]).tolist(), model.rules_[0].text
    (['elm'], 'if x0 = x then class = oak')
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        max_terms: int | None = None,
        max_rules: int | None = None,
        max_length: int | None = None,
        min_support: int | None = None,
        precision: float | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        threshold: Mapping[Any, float] | None = None,
        losses: Sequence[float] | str | None = None,
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
        discretize: str | None = None,
        bins: int | None = None,
        cuts: Cuts | None = None,
        symbolic: bool = False,
        missing: str = "value",
        seconds: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.max_terms = max_terms
        self.max_rules = max_rules
        self.max_length = max_length
        self.min_support = min_support
        self.precision = precision
        self.class_weight = class_weight
        self.threshold = threshold
        self.losses = losses
        self.monotonic_cst = monotonic_cst
        self.discretize = discretize
        self.bins = bins
        self.cuts = cuts
        self.symbolic = symbolic
        self.missing = missing
        self.seconds = seconds
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Learn rules. A row of whole weight counts as that many rows."""
        reading = {"symbolic": self.symbolic, "missing": self.missing}
        table, self.classes_ = self._table(X, y, sample_weight, **reading)
        if directions := self._directions():
            table = with_orders(table, {table.require_decision().name: self._labels}, directions)
        cutting = {"method": self.discretize, "bins": self.bins, "cuts": self.cuts}
        cutting = {name: value for name, value in cutting.items() if value is not None}
        options = {name: getattr(self, name, None) for name in LEARNERS.options()}
        self.rules_ = induce(
            table,
            method=self.method,
            cutting=cutting,
            seconds=self.seconds,
            jobs=self.n_jobs,
            **options,
        )
        if not len(self.rules_) or self.rules_.origin is None:
            raise OptionError("no rule is left; ask for less support, or allow longer rules")
        self.method_ = self.rules_.origin.options["method"]
        self.held_out_ = self.rules_.origin.options.get("held_out")
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each case's `best` class."""
        best = self._estimate(X)[0]
        labels: NDArray[Any] = self.classes_[best]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """Return an array of shape (n_cases, n_classes), with the `probabilities` of the answers.

        Those of scored rules are calibrated. Those of exact rules only rank the cases.
        """
        return self._estimate(X)[1]

    @property
    def _labels(self) -> list[str]:
        return [_text(label) for label in self.classes_]

    def _directions(self) -> dict[str, int]:
        given = self.monotonic_cst
        if given is not None and not isinstance(given, Mapping):
            if len(given) != self.n_features_in_:
                expected = f"{self.n_features_in_} entries, one for each column"
                raise OptionError(f"monotonic_cst: expected {expected}, found {len(given)}")
            given = dict(zip(self._names, given, strict=True))
        if any(each not in (-1, 0, 1) for each in (given or {}).values()):
            raise OptionError(f"monotonic_cst: expected -1, 0 or 1, found {self.monotonic_cst!r}")
        return {name: int(each) for name, each in (given or {}).items() if each}

    def _answers(self, X: Any) -> Answers:
        (part,) = self.rules_.system.answer_cases(
            self._validated(X), names=self._names, jobs=self.n_jobs
        )
        if errors := part.cases.errors:
            raise CaseError(f"X, {errors[min(errors)]}")
        return part.answers

    def _estimate(self, X: Any) -> tuple[Ints, Floats]:
        """Return the index of each case's class, and its probabilities."""
        check_is_fitted(self)
        answers, labels = self._answers(X), self._labels
        best, shares = best_classes(answers, labels), probabilities(answers, labels)
        best = np.where(best == NO_ANSWER, shares.argmax(axis=1), best)
        shares[np.arange(len(best)), best] *= 1 + _EDGE
        shares /= shares.sum(axis=1, keepdims=True)
        return best, shares


class ReductSelector(SelectorMixin, _OnTables):  # type: ignore[misc]
    """Keep the columns of one reduct, named in `reduct_`. The options are those of `reduct`.

    >>> ReductSelector().fit_transform([[0, 5], [0, 7], [1, 5]], ["a", "a", "b"]).tolist()
    [[0], [0], [1]]
    """

    def __init__(
        self,
        criterion: str | None = None,
        *,
        strategy: str | None = None,
        precision: float | None = None,
        tolerance: float | None = None,
        radius: float | None = None,
        symbolic: bool = False,
        missing: str = "value",
    ) -> None:
        self.criterion = criterion
        self.strategy = strategy
        self.precision = precision
        self.tolerance = tolerance
        self.radius = radius
        self.symbolic = symbolic
        self.missing = missing

    def fit(self, X: Any, y: Any = None) -> Self:
        table, _ = self._table(X, y, symbolic=self.symbolic, missing=self.missing)
        self.reduct_ = reduct(
            table,
            criterion=self.criterion,
            strategy=self.strategy,
            precision=self.precision,
            tolerance=self.tolerance,
            radius=self.radius,
        )
        return self

    def transform(self, X: Any) -> Any:
        if isinstance(X, list | tuple):
            X = np.array(X, object if str in map(type, np.array(X, object).flat) else None)
        return super().transform(X)

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return np.array([name in self.reduct_ for name in self._names], np.bool_)


class Discretizer(OneToOneFeatureMixin, TransformerMixin, _OnTables):  # type: ignore[misc]
    """Replace numbers and dates by their range, from 0. The options are those of `discretize`.

    Gaps become NaN, and other columns pass through. `cuts_` maps names to cuts.

    >>> Discretizer().fit([[30], [61], [68]], ["low", "low", "high"]).cuts_
    {'x0': (65.0,)}
    """

    def __init__(
        self, method: str = "supervised", *, bins: int | None = None, cuts: Cuts | None = None
    ) -> None:
        self.method = method
        self.bins = bins
        self.cuts = cuts

    def fit(self, X: Any, y: Any = None) -> Self:
        table, _ = self._table(X, None if self.method in ("width", "frequency") else y)
        table = discretize(table, method=self.method, bins=self.bins, cuts=self.cuts)
        self.cuts_ = {c.name: c.cuts for c in table.conditions if c.cuts is not None}
        self._attributes = {column.name: column.attribute for column in table.conditions}
        return self

    def transform(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        cells = self._cells(X)
        ranges = np.empty(cells.shape, float if len(self.cuts_) == cells.width else object)
        (cases,) = read_cases(cells, {name: self._attributes[name] for name in self.cuts_})
        if cases.errors:
            raise CaseError(f"X, {cases.errors[min(cases.errors)]}")
        for index, name in enumerate(cells.columns):
            cut = name in self.cuts_
            ranges[:, index] = (
                self._ranges(name, cases.columns[name]) if cut else cells[name].to_list()
            )
        return ranges

    def _ranges(self, name: str, cells: Cells) -> Floats:
        cuts: Any = self.cuts_[name]
        if isinstance(cells.values, np.ndarray):
            found = np.searchsorted(cuts, cells.values, side="right")
            ranges = np.where(np.isnan(cells.values), np.nan, found)
        else:
            ranges = np.array(
                [np.nan if v is None else bisect_right(cuts, v) for v in cells.values]
            )
        return ranges.astype(np.float64)[cells.codes]


def _checked_classes(y: Any) -> NDArray[Any]:
    classes: NDArray[Any] = column_or_1d(y, warn=True)
    if classes.dtype.kind == "f":
        assert_all_finite(classes, input_name="y")
    elif classes.dtype == object:
        cells = [plain(label) for label in classes]
        if None in cells:
            raise ValueError(f"y has no class in row {cells.index(None) + 1}")
    check_classification_targets(classes)
    return classes


def _checked_weights(sample_weight: ArrayLike, n_rows: int) -> Floats:
    weights = np.array(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight: expected the shape ({n_rows},), found {weights.shape}")
    if not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight: expected weights from 0 up that are not all zero")
    return weights


def _text(label: object) -> str:
    return write_value(plain(label))

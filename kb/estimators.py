"""Rules, reducts and cuts as scikit-learn estimators. All take frames with strings and gaps."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kb.errors import CaseError, OptionError
from kb.reduction.reducts import DEFAULT_STRATEGY, reduct
from kb.rules.induction.learning import learn
from kb.rules.induction.methods import learned
from kb.rules.inference.batch import Answers
from kb.rules.model.ruleset import RuleSet
from kb.runtime.bits import Flags, Floats, Ints
from kb.tables.coding import column_of, encode
from kb.tables.discretize import discretize
from kb.tables.formats import memory
from kb.tables.reading import read_table
from kb.tables.table import MISSING, Table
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
_EDGE = 1e-6


class _OnTables(BaseEstimator):  # type: ignore[misc]
    """Reads X and y as a decision table. Columns without names are x0, x1 and so on."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @property
    def _names(self) -> list[str]:
        unnamed = [f"x{place}" for place in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", unnamed))

    def _cells(self, X: Any, *, reset: bool = False) -> pl.DataFrame:
        framed = hasattr(X, "columns") and 0 not in X.shape
        if isinstance(X, list | tuple):  # numpy would turn the numbers beside a string into text
            X = np.array(X, object)
        X = validate_data(
            self, X, reset=reset, skip_check_array=framed, dtype=None, ensure_all_finite=False
        )
        cells = memory.read(X, "X").cells
        return cells.rename(dict(zip(cells.columns, self._names, strict=True)))

    def _table(self, X: Any, y: Any, **reading: Any) -> tuple[Table, NDArray[Any]]:
        """Return the table, and its classes as they were given, in sorted order."""
        cells = self._cells(X, reset=True)
        numbers = [name for name, dtype in cells.schema.items() if dtype.is_numeric()]
        types = {} if reading.get("symbolic") else dict.fromkeys(numbers, "number")
        table = replace(read_table(cells, decision=None, types=types, **reading), source="X")
        if y is None and not self.__sklearn_tags__().target_tags.required:
            return table, np.zeros(0)
        name = str(getattr(y, "name", None) or "class")
        while name in cells.columns:
            name += "_"
        labels, codes = _labels(y)
        check_consistent_length(cells, codes)
        texts = [_text(label) for label in labels]
        decision = column_of(
            Attribute(name, na=()), texts, codes[table.numbers - 1].astype(np.int32)
        )
        return replace(table, decision=decision), labels


class RuleClassifier(ClassifierMixin, _OnTables):  # type: ignore[misc]
    """Classify by rules. The options are those of `induce`, `discretize` and `read_table`.

    `rules_` holds the rules, which `KnowledgeBase.keep` stores. `predict` gives each case's `best`.

    >>> model = RuleClassifier().fit([["x"], ["x"], ["y"]], ["oak", "oak", "elm"])
    >>> model.predict([["y"]]).tolist(), model.rules_[0].text
    (['elm'], 'if x0 = x then class = oak')
    """

    def __init__(
        self,
        method: str | None = None,
        *,
        max_rules: int | None = None,
        max_length: int | None = None,
        min_support: int | None = None,
        precision: float | None = None,
        discretize: str | None = None,
        bins: int | None = None,
        cuts: Cuts | None = None,
        symbolic: bool = False,
        missing: str = "value",
        seconds: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.max_rules = max_rules
        self.max_length = max_length
        self.min_support = min_support
        self.precision = precision
        self.discretize = discretize
        self.bins = bins
        self.cuts = cuts
        self.symbolic = symbolic
        self.missing = missing
        self.seconds = seconds
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        table, self.classes_ = self._table(X, y, symbolic=self.symbolic, missing=self.missing)
        cutting = {"method": self.discretize, "bins": self.bins, "cuts": self.cuts}
        names = ("method", "max_rules", "max_length", "min_support", "precision", "seconds")
        options = {name: getattr(self, name) for name in names} | {"jobs": self._jobs}
        cutting = {name: value for name, value in cutting.items() if value is not None}
        self.rules_ = learn(table, None, cutting, options)
        if not len(self.rules_):
            raise OptionError("no rule is left; ask for less support, or allow longer rules")
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        best = self._best(self._answers(X))
        labels: NDArray[Any] = self.classes_[best]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """Return an array of shape (n_cases, n_classes), highest for the class predicted.

        For `weighted` it is the softmax of the summed scores. Otherwise it is the shares of the
        votes of the rules that fire, with one more vote divided as the classes are in the table.
        """
        answers = self._answers(X)
        shares = self._votes(answers)
        if self.method == "weighted":
            shares = np.exp(shares - shares.max(axis=1, keepdims=True))
        else:
            shares += self._prior
        shares[np.arange(len(shares)), self._best(answers)] = shares.max(axis=1) * (1 + _EDGE)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    @property
    def _jobs(self) -> int | None:
        return None if self.n_jobs == -1 else self.n_jobs

    @property
    def _places(self) -> dict[str | None, int]:
        return {_text(label): place for place, label in enumerate(self.classes_)}

    @property
    def _prior(self) -> Floats:
        (classes,) = self.rules_.classes.values()
        sizes = np.array([classes.get(str(text), 0) for text in self._places])
        prior: Floats = sizes / sizes.sum()
        return prior

    def _answers(self, X: Any) -> Answers:
        check_is_fitted(self)
        (cases,) = self.rules_.system.answer_cases(self._cells(X), jobs=self._jobs)
        if errors := [each.error for each in cases.answers.outcomes if each.error]:
            raise CaseError(f"X, {errors[0]}")
        return cases.answers

    def _best(self, answers: Answers) -> Ints:
        places = self._places | {None: int(self._prior.argmax())}
        return np.array([places[each.best] for each in answers.outcomes], np.int64)[answers.kinds]

    def _votes(self, answers: Answers) -> Floats:
        ballots, places = answers.system.ballots(answers.goal), self._places
        columns = np.array([places[value] for value in ballots.decision.values])
        votes = np.zeros((len(answers), len(places)))
        cast = ballots.values.places(answers.fired.items)
        rows = np.repeat(answers.fired.owners, cast.lengths)
        np.add.at(
            votes, (rows, columns[ballots.values.items[cast.items]]), ballots.weights[cast.items]
        )
        return votes

    # Rules find their table and evidence through closures, which joblib cannot send to its workers.

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        rules: RuleSet | None = state.get("rules_")
        if rules is not None and rules.origin:
            bare, policy = replace(rules, origin=None, counter=None), *rules.policies.values()
            state["rules_"] = bare, rules.origin.table(), rules.origin.options, policy
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(
            state | {"rules_": learned(*state["rules_"])} if "rules_" in state else state
        )


class ReductSelector(SelectorMixin, _OnTables):  # type: ignore[misc]
    """Keep the columns of one reduct, named in `reduct_`. The options are those of `reduct`.

    >>> ReductSelector().fit_transform([[0, 5], [0, 7], [1, 5]], ["a", "a", "b"]).tolist()
    [[0], [0], [1]]
    """

    def __init__(
        self,
        criterion: str | None = None,
        *,
        strategy: str = DEFAULT_STRATEGY,
        precision: float | None = None,
        symbolic: bool = False,
        missing: str = "value",
    ) -> None:
        self.criterion = criterion
        self.strategy = strategy
        self.precision = precision
        self.symbolic = symbolic
        self.missing = missing

    def fit(self, X: Any, y: Any = None) -> Self:
        table, _ = self._table(X, y, symbolic=self.symbolic, missing=self.missing)
        self.reduct_ = reduct(
            table, criterion=self.criterion, strategy=self.strategy, precision=self.precision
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
        for place, series in enumerate(cells.get_columns()):
            ranges[:, place] = (
                self._ranges(series) if series.name in self.cuts_ else series.to_list()
            )
        return ranges

    def _ranges(self, series: pl.Series) -> Floats:
        attribute = self._attributes[series.name]
        values, codes, errors = encode(series, attribute)
        if errors:
            raise CaseError(f"X, column {errors[min(errors)]}")
        levels = replace(column_of(attribute, values, codes), cuts=self.cuts_[series.name]).levels
        return np.where(levels == MISSING, np.nan, levels - 1.0)


def _labels(y: Any) -> tuple[NDArray[Any], Ints]:
    """Return the distinct classes, and each row's place among them."""
    y = column_or_1d(y, warn=True)
    if y.dtype.kind == "f":
        assert_all_finite(y, input_name="y")
    elif y.dtype == object:
        cells = [plain(label) for label in y]
        if None in cells:
            raise ValueError(f"y has no class in row {cells.index(None) + 1}")
    check_classification_targets(y)
    labels, codes = np.unique(y, return_inverse=True)
    return labels, codes


def _text(label: object) -> str:
    return write_value(plain(label))

"""A few short scored rules, by gradient boosting of the softmax loss."""

from dataclasses import dataclass, replace

import numpy as np

from kb.bits import Flags, Floats, Ints, n_words, pack
from kb.errors import OptionError
from kb.rules._boosting import Space, climb, refit
from kb.rules.bins import Bins
from kb.rules.model import Conclusion, Rule
from kb.rules.ruleset import RuleSet
from kb.tables.discretize import cut_for
from kb.tables.table import Table
from kb.work import Work

DEFAULT_RULES = 60
MOST_RULES = 10_000
P = dict(ridge=1.0, sridge=1.0, lasso=0.05, thrift=0.95, most=6, starts=3, rounds=2.0, frac=0.7, cap=3000, attrs=0.7, warm=1, orth=1, sweeps=1, floor=0.05, least=0.0, adapt=0, pw=2, cp=0, tie=0)


def weighted_rules(
    table: Table,
    *,
    max_rules: int | None = None,
    max_length: int | None = None,
    work: Work | None = None,
) -> RuleSet:
    most = DEFAULT_RULES if max_rules is None else max_rules
    work = work or Work()
    if not 1 <= most <= MOST_RULES:
        raise OptionError(f"--max-rules: expected 1 to {MOST_RULES:,}, found {most}")
    model = _Model(cut_for("weighted", table), most, P["most"] if max_length is None else max_length)
    n_rounds = int(P["rounds"] * (most - 1))
    for done in range(n_rounds):
        if work.over:
            return replace(model.rules(), complete=False)
        work.report("Boosting rules", done, n_rounds)
        model.boost()
    model.trim()
    for _ in range(10):
        model.refit(model.live)
    return model.rules()


class _Model:
    def __init__(self, table, most, length):
        self.random = np.random.RandomState(0)
        self.most = most
        self.decision = table.require_decision()
        rows = np.arange(len(table))
        self.columns = [Bins.of(c, rows) for c in table.conditions]
        self.bins = np.ascontiguousarray(np.array([c.of_row for c in self.columns], np.uint8).reshape(-1, len(rows)).T)
        self.classes = self.decision.codes[rows].astype(np.int64) - 1
        k = len(self.decision.values)
        tops = np.array([c.top for c in self.columns], np.int64)
        self.space = Space(tops, np.array([c.ordered for c in self.columns], bool), not table.tolerant, length, P["thrift"], float(P["sridge"]))
        self.premises = np.ones((most + 1, len(tops), tops.max(initial=0) + 1), bool)
        self.matched = np.zeros((most + 1, n_words(len(rows))), np.uint64)
        self.matched[0] = pack(np.ones(len(rows), bool))
        self.scores, self.worth = np.zeros((most + 1, k)), np.zeros(most + 1)
        prior = np.bincount(self.classes, minlength=k) + 0.5
        self.scores[0] = np.log(prior) - np.log(prior).mean()
        self.shares = np.tile(prior / prior.sum(), (len(rows), 1))
        self.live = [0]
        self.costs = np.ones(most + 1)
        self.ridge = 1.0
        self.free = list(range(most, 0, -1))

    def refit(self, rules, keep=1.0):
        refit.sized(len(rules) * self.shares.size)(self.matched, np.array(rules, np.int64), self.classes, self.ridge * self.costs, float(P["lasso"]), keep, self.scores, self.worth, self.shares)

    def stats(self, rows, weights):
        shares = self.shares[rows]
        slopes = -shares
        slopes[np.arange(len(rows)), self.classes[rows]] += 1
        curves = shares * (1 - shares) + 1e-12
        if shares.shape[1] == 2:
            slopes, curves = slopes[:, :1], curves[:, :1]
        return np.concatenate([slopes, curves], axis=1) * weights[:, None]

    def boost(self):
        n, m = self.bins.shape
        errors = np.sqrt(1 - self.shares[np.arange(n), self.classes] + 1e-12)
        self.ridge = P['ridge'] + P['adapt'] * (errors**2).mean() ** P['pw'] * min(n, 2000) ** .5
        if P['tie']: self.space = self.space._replace(ridge=float(self.ridge * P['tie']))
        errors += P["floor"] * errors.mean()
        chance = np.minimum(1, errors * P["cap"] / errors.sum()) if n > P["cap"] else np.ones(n)
        rows = np.flatnonzero(self.random.random_sample(n) < chance)
        bins, stats = self.bins[rows], self.stats(rows, 1 / chance[rows])
        cands = []
        for start in range(P["starts"] + P["warm"]):
            premise = self.premises[0 if start < P["starts"] else self.live[self.random.randint(len(self.live))]].copy()
            some = self.random.random_sample(len(rows)) < P["frac"]
            usable = np.sort(self.random.permutation(m)[: max(min(m, 4), int(m * P["attrs"] + 0.5))])
            climb.sized(5 * len(usable) * stats.size)(self.space, bins[some], stats[some], usable, premise)
            cands.append((premise, self.match(premise)))
        X = np.array([c[1][rows] for c in cands], float)
        S = X @ stats
        c = stats.shape[1] // 2
        G, H = S[:, :c], S[:, c:]
        if P["orth"]:
            from kb.bits import unpack
            A = unpack(self.matched[self.live], n)[:, rows].astype(float)
            w = stats[:, c:].sum(1)
            Aw = A * w
            B = Aw @ X.T
            left = 1 - (B * np.linalg.solve(Aw @ A.T + self.ridge * np.eye(len(A)), B)).sum(0) / (X @ w + 1e-9)
            H = H * left[:, None]
        gains = (G * G / (H + self.space.ridge)).sum(1) * P["thrift"] ** np.array([(~c[0].all(1)).sum() for c in cands])
        for best in np.argsort(-gains, kind="stable"):
            premise, flags = cands[best]
            words = pack(flags)
            if flags.any() and gains[best] > P["least"] and not (self.matched[self.live] == words).all(1).any():
                slot = self.free.pop()
                self.premises[slot], self.matched[slot] = premise, words
                self.live.append(slot)
                self.costs[slot] = max(1, (~premise.all(1)).sum()) ** P['cp'] / 3 ** P['cp']
                self.refit([slot, 0, slot, 0])
                break
        self.refit(self.live * P["sweeps"])
        self.trim()

    def trim(self):
        if len(self.live) > self.most:
            slot = min(self.live[1:], key=self.worth.__getitem__)
            self.refit([slot], 0.0)
            self.live.remove(slot)
            self.free.append(slot)
            self.refit(self.live)

    def match(self, premise):
        flags = np.ones(len(self.bins), bool)
        for a in np.flatnonzero(~premise.all(1)).tolist():
            flags &= premise[a].take(self.columns[a].of_row)
        return flags

    def rules(self):
        rules = []
        for slot in self.live:
            scores = self.scores[slot].round(2)
            named = np.flatnonzero((scores != 0) | (slot == 0))
            if not len(named):
                continue
            conditions = [c for a in np.flatnonzero(~self.premises[slot].all(1)).tolist() for c in self.columns[a].conditions(self.premises[slot, a])]
            rules.append(Rule(f"r{len(rules) + 1}", tuple(conditions), Conclusion(self.decision.name, tuple(self.decision.values[c] for c in named), tuple(scores[named].tolist()))))
        return RuleSet.of(rules)

// The library's options, in the words of the pages.

/** The options of the methods of learning: a label, a hint and an example. */
export const LEARNING = {
  min_support: ["Fewest rows behind a rule", "A rule with less support is left out.", "5"],
  max_length: ["Longest rule", "The most columns that one rule may test.", "3"],
  max_terms: ["Size, in values named", "The most values that all the rules name together.", "20"],
  max_rules: ["Size, in rules", "The most rules, counting the starting scores.", "10"],
  limit: ["Most rules to find", "The search stops at this many.", "1000"],
  conclusion: ["Only this outcome", "Learn only the rules that conclude it.", "bad"],
  precision: ["Least precision", "The share of its rows that a rule must get right.", "0.9"],
  consistency: ["Exceptions allowed", "The share of the rows with other outcomes that a rule may fit.", "0.05"],
  similarity: ["Least similarity", "How alike two intervals must be, up to 1 for equal.", "0.5"],
  class_weight: ["Weight of an outcome", "How many times its rows count. Or write balanced.", "bad=5"],
  threshold: ["Threshold", "An outcome, and the probability from which it is decided.", "bad=0.3"],
  losses: ["Costs", "Of accepting, deferring and rejecting an outcome that is right; then one that is wrong.", "0,2,6,8,3,0"],
};

/** The controls that stand for options. */
const CONTROLS = {
  ...Object.fromEntries(Object.entries(LEARNING).map(([keyword, [label]]) => [keyword, label])),
  separator: "Separator",
  header: "First row",
  skip: "Lines to skip",
  encoding: "Encoding",
  sheet: "Sheet",
  decimal: "Decimal mark",
  date_order: "Dates",
  na: "Also means missing",
  missing: "A missing cell",
  types: "Kind of column",
  ignore: "Kind of column: leave out",
  decision: "The outcome to decide",
  method: "The kind of rules",
  goal: "Decision",
};
const VALUES = { dmy: "day first", mdy: "month first", ".": "point", ",": "comma", True: "column names", False: "data", any: "matches anything", symbol: "category" };

// A keyword as Python writes it, perhaps with a value: skip=, decimal=',' or types={'zip': 'symbol'}.
const OPTION = /(?<![^\s(])([a-z_]+)=(?:\{.*?: '(\w+)'\}|'([^']*)'|(True|False|\d+(?:\.\d+)?)|(?![^\s:;,)]))/g;
const NOT_OFFERED = /; [^;]*\b(?:first_year|order|seconds|replace)=[^;]*/g;

/** Write a message of the library with the names of controls, and without advice that no page can follow. */
export const plain = (message) =>
  message.replace(NOT_OFFERED, "").replace(OPTION, (written, keyword, kind, text, literal) => {
    if (!Object.hasOwn(CONTROLS, keyword)) return written;
    const value = kind ?? text ?? literal;
    return `“${CONTROLS[keyword]}${value ? `: ${VALUES[value] ?? value}` : ""}”`;
  });

/** Write a remark of the library without its closing advice on options. */
export const withoutAdvice = (remark) => plain(remark.replace(/; [^;]*(?:--[a-z]|\b[a-z_]+=)[^;]*$/, ""));

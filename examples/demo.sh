# From a table to an explained answer. `make demo` runs this in a scratch folder.
set -eu
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cp "$(dirname "$0")"/*.csv "$scratch"
cd "$scratch"

show() {
  printf '\n== %s\n$ %s\n' "$1" "$2"
  sh -c "$2"
}

show "A table of past cases" "cat flu.csv"
show "Which attributes matter" "kb reducts flu.csv"
show "All minimal rules" "kb rules flu.csv --method minimal"
show "Table and rules become a knowledge base" "kb learn clinic.kb flu.csv -m 'first survey'"
show "A new case" "kb classify clinic.kb headache=yes muscle_pain=yes 'temperature=very high'"
show "Why" "kb explain clinic.kb headache=no 'temperature=very high'"
show "Where the table disagrees with itself, so does the answer" \
  "kb classify clinic.kb headache=yes muscle_pain=no temperature=high"
show "Every minimal rule that fits an object" \
  "kb query clinic.kb headache=no muscle_pain=yes temperature=high"

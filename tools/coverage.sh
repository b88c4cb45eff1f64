#!/bin/sh
# Sums up the counts that the tests left in build-coverage/, and fails if a folder is under 90%.
set -eu
cd "$(dirname "$0")/.."

folders="quant layers formats sim conformance"
counts=build-coverage/coverage.json
# Threads race on the counters, which can garble a count but not whether a line ran.
gcovr build-coverage --root . --filter "($(echo $folders | tr ' ' '|'))/" --exclude '.*_test\.cc' \
  --gcov-ignore-parse-errors --json $counts --txt build-coverage/coverage.txt

status=0
for folder in $folders; do
  printf '%-12s' "$folder/"
  summary=$(gcovr --add-tracefile $counts --filter "$folder/" --fail-under-line 90) || status=1
  echo "$summary" | awk '/^TOTAL/ { printf "%.1f%% (%d of %d lines)\n", 100 * $3 / $2, $3, $2 }'
done
exit $status

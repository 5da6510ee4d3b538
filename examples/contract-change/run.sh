#!/bin/sh
# Three agents go through a contract change, staleness, an amendment, one repair and signed evidence.
# Usage: run.sh [EMPTY FOLDER]
set -eu
example=$(cd "$(dirname "$0")" && pwd)
cd "${1:-$(mktemp -d)}"

step() { printf '\n== %s\n' "$1"; }
field() { python3 -c "import json, sys; it = json.load(sys.stdin); print($1)"; }
add_zone() { sed 's/grams: int)/grams: int, zone: int)/' "$1" >"$1.new" && mv "$1.new" "$1"; }

cp -R "$example/project" main
cp "$example/repair.py" .
cd main
git init -q -b main
git add .
git -c user.name=Example -c user.email=example@example.invalid commit -qm "Add parcels"

step "Admit a producer, a consumer and a writer"
for name in pricing checkout guide; do
    git worktree add -q "../$name"
    interlock pin-intent "$example/intents/$name.json" --out "../$name.json" >/dev/null
    interlock admit "../$name.json" | field "'$name:', it['kind']"
done

step "The consumer and the writer do their work"
cat >../checkout/checkout.py <<'PY'
from parcels import Courier


def total(cents: int, grams: int) -> int:
    return cents + Courier().quote(grams)
PY
echo "The price depends on the weight and the zone." >>../guide/GUIDE.md

step "The producer needs another parameter, which its contract does not have"
sed 's/return 400/return 400 * zone + grams \/\/ 10/' parcels.py >../pricing/parcels.py
add_zone ../pricing/parcels.py
interlock verify-git pricing --repo ../pricing | field "it['findings'][0]['code'] + ':', it['findings'][0]['message']"

step "It amends the contract, and the consumer goes stale"
add_zone ../pricing.json
interlock amend ../pricing.json >/dev/null
interlock intent checkout | field "'checkout:', it['state']"
interlock notices checkout | field "it[0]['message']"

step "The consumer amends its intent, but forgets its code"
add_zone ../checkout.json
interlock amend ../checkout.json | field "'checkout:', it['kind']"
interlock ack-notice 1

step "Integrate: the first attempt fails, the culprit is repaired, and the second passes"
interlock keygen ../signing.pem >/dev/null
cat >../spec.json <<JSON
{
  "run_id": "zones",
  "base_repo": ".",
  "base_revision": "$(git rev-parse main)",
  "workers": [
    {"intent_id": "pricing", "repo_path": "../pricing"},
    {"intent_id": "checkout", "repo_path": "../checkout", "repair_command": "python3 ../repair.py {repair_plan}"},
    {"intent_id": "guide", "repo_path": "../guide"}
  ],
  "integration_commands": ["python3 -c 'import checkout; print(checkout.total(0, 500))'"],
  "max_attempts": 2,
  "result_ref": "refs/interlock/runs/zones",
  "evidence_signing_method": "ed25519",
  "evidence_signing_key_env": "INTERLOCK_SIGNING_KEY"
}
JSON
INTERLOCK_SIGNING_KEY=$(cat ../signing.pem) interlock integrate ../spec.json --out ../result.json >/dev/null
field "'to repair, by attempt:', [list(a['repair_plans']) for a in it['attempts']]" <../result.json
git --no-pager diff --stat main refs/interlock/runs/zones

step "Anyone with the public key can check the evidence and rebuild the result"
evidence=$(field "it['evidence_path']" <../result.json)
interlock verify-evidence "$evidence" --public-key ../signing.pub.pem --repo . --json

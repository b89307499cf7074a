#!/usr/bin/env bash
# Copies the page's libraries, at the versions in package.json, into src/serve/page/vendor with their licences.
set -euo pipefail
cd "$(dirname "$0")/node_modules"
vendor=../../../src/serve/page/vendor
mkdir -p "$vendor"/{diff,util}

# Two changes: a browser needs a path in place of a package's name, and the source maps stay behind.
copy() { sed -e 's|from"preact"|from"./preact.js"|' -e '/^\/\/# sourceMappingURL/d' "$1" >"$vendor/$2"; }
copy preact/dist/preact.mjs preact.js
copy preact/hooks/dist/hooks.mjs hooks.js
copy htm/dist/htm.mjs htm.js
copy markdown-it/dist/browser/markdown-it.esm.min.mjs markdown-it.js
copy diff/libesm/diff/array.js diff/array.js
copy diff/libesm/diff/base.js diff/base.js
copy diff/libesm/util/yield.js util/yield.js

# The last five are bundled in markdown-it.
for name in preact htm diff markdown-it entities linkify-it mdurl punycode.js uc.micro; do
    printf '==== %s %s ====\n\n%s\n\n' "$name" "$(node -p "require('./$name/package.json').version")" "$(cat "$name"/LICENSE*)"
done >"$vendor/LICENSES.txt"

"""Whether an intent fits beside all live work.

`admit` takes a request through `canonical` (one spelling), `placement` (where it applies), `holds` (its
rivals, by index), `overlap` and `rules` (a ruling for each pair) and `judgement` (the decision). `facts`
answers what only git or a parser knows. `promotion` and `claims` are other ways in.
"""

"""The three-way merge of one file's syntax trees. It knows languages only as `MergeRules`.

`structure` walks the three trees together and descends only where both sides changed a node. There,
`align` matches each side's children to the base's, `plan` decides which children the result has and in
what order, `moves` follows code that one side wrapped or moved, and `layout` picks white space and
separators. Leaves go to `text`. `interplay` finds changes that sit too close to be certain.

Throughout, a triple is (base, left, right), indexed by BASE, LEFT and RIGHT.
"""

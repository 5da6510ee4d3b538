"""The three-way merge of one file's syntax trees. It knows languages only as `MergeRules`.

Start at `structure`, which walks the three trees together and descends only where both sides changed a node.

    tree, roles, unchanged   the trees, as the merge sees them
    align, compare, diff     which of a side's children are the base's
    plan, additions, steps   which children the result has, and in what order
    moves, copies            edits to code that the other side moved or wrapped
    hazards, nearby          changes that merge, but only on trial
    text                     strings and comments, merged by lines and words
    layout, output, audit    white space, conflict markers, and the last checks of the result

Throughout, a triple is (base, left, right), indexed by BASE, LEFT and RIGHT.
"""

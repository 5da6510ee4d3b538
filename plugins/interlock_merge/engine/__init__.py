"""The three-way merge of one file's syntax trees. It knows languages only as `MergeRules`.

Start at `structure`, which walks the three trees together and descends only where both sides changed a node.
There each side's children are matched to the base's: by text, then name, then likeness. If one side's child
is gone and the other changed it, it is sought inside what replaced it, then in the rest of the file.

    tree, roles, unchanged   the trees, as the merge sees them
    align, compare, diff     which of a side's children are the base's
    plan, additions, steps   which children the result has, and in what order
    repeats                  what both sides add is written once
    groups, sorting          entries stay in their groups, and sorted
    moves, copies            edits to code that the other side moved or wrapped
    hazards, nearby, names   changes that merge, but only on trial
    unparsed                 and those in code that the grammar rejects
    text                     strings, comments and files with no grammar, merged by lines and words
    nesting, insertions      what brackets and indentation tell of such text
    layout, output, audit    white space, conflict markers, and the last checks of the result

Throughout, a triple is (base, left, right), indexed by BASE, LEFT and RIGHT.
"""

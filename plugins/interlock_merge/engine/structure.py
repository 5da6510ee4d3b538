"""Walk three trees together and write their merge."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from interlock_merge.engine import text
from interlock_merge.engine.additions import are_lists
from interlock_merge.engine.align import in_place
from interlock_merge.engine.compare import only_grew, same, unquoted
from interlock_merge.engine.copies import added
from interlock_merge.engine.layout import Layout, pick, reindent
from interlock_merge.engine.moves import MAYBE_MOVED, Moves
from interlock_merge.engine.nearby import NearbyChanges, header_doubt
from interlock_merge.engine.output import ConflictText, Mark, Output, WrittenNode
from interlock_merge.engine.plan import Planner
from interlock_merge.engine.steps import (
    OTHER,
    RESTYLED,
    Child,
    Choice,
    ConflictStep,
    Order,
    Removal,
    Replacement,
    Step,
    TrialStep,
)
from interlock_merge.engine.tree import BASE, LEFT, NEWLINE, RIGHT, SIDES, TooLarge, Tree
from interlock_merge.results import Tier

Versions = Sequence[Tree | None]

_MAX_PASSES = 6
_SPACING = attrgetter("gap", "separator")
_JOINED = "{left} and {right} both add it, and theirs are joined"
_COMMENTED = "{left} and {right} both put a comment here"
_DIFFERENT = "{left} and {right} change the same code in different ways"


class TreeMerge(NamedTuple):
    output: Output
    line_merge_is_wrong: bool  # even if git reports no conflict, as when both add one name


def merge_trees(roots: Sequence[Tree], order: Order) -> TreeMerge:
    moves = Moves(roots, order)
    for _ in range(_MAX_PASSES):
        writer = _Writer(order, moves)
        writer.merge_children([roots[BASE] if roots[BASE].items else None, *roots[1:]], b"")
        if moves.end_pass():
            writer.output.marks += writer.nearby.trials()
            if item := moves.maybe_moved(writer.removed):
                mark = Mark(writer.removed[item], Tier.TRIAL, item.symbol, MAYBE_MOVED)
                writer.output.marks.append(mark)
            return TreeMerge(writer.output, writer.planner.line_merge_is_wrong or item is not None)
    raise TooLarge


class _Writer:
    def __init__(self, order: Order, moves: Moves) -> None:
        self._order = order
        self._moves = moves
        self.planner = Planner(order, moves)
        self.nearby = NearbyChanges()
        self.output = Output()
        self.removed: dict[Tree, int] = {}  # what both sides removed -> its index in the output's pieces

    def merge_node(self, base: Tree | None, left: Tree | None, right: Tree | None, indent: bytes) -> None:
        if not (left and right):
            if only := left or right:
                self._copy(LEFT if left else RIGHT, only, indent)
        elif left.text == right.text:
            if base and base.text != left.text and not only_grew(base, left):
                self.removed |= dict.fromkeys(added(left, base), len(self.output.pieces))
            side, tree = (RIGHT, right) if right in self._moves.destination_ancestors else (LEFT, left)
            self._copy(side, tree, indent)
        elif base is None:
            self._join(left, right, indent)
        elif base.text in (left.text, right.text):
            side, edited = (RIGHT, right) if base.text == left.text else (LEFT, left)
            self.nearby.edited(side, base, edited, len(self.output.pieces))
            self._copy(side, edited, indent)
        elif base.is_leaf or left.is_leaf or right.is_leaf:
            self._leaf((base, left, right), indent)
        elif _regroups((base, left, right)):
            self.output.mark(Tier.CONFLICT, base.symbol, _DIFFERENT)
            self.output.write(ConflictText(_moved(left, indent), _moved(right, indent)))
        elif base.indent == left.indent == right.indent == indent and _are_in_step(base, left, right):
            self._merge_insides(base, left, right)
        else:
            self.merge_children((base, left, right), indent)

    def _merge_insides(self, base: Tree, left: Tree, right: Tree) -> None:
        """No child came or went, so there is nothing to plan or lay out."""
        moved_into, cursor = self._moves.destination_ancestors, _Cursor(None, left.indent, {})
        visits_all = left.role.is_list or left in moved_into or right in moved_into
        for old, ours, theirs in zip(base.items, left.items, right.items, strict=True):
            has_comments = ours.lead or ours.comment_after or theirs.lead or theirs.comment_after
            if visits_all or has_comments or not old.text == ours.text == theirs.text:
                self._child(Child(old, ours, theirs), cursor)
            else:
                self.output.pieces += ours.gap, ours.text + ours.separator
                cursor.indent, cursor.ends_line = ours.indent, False
        self.output.write(left.tail)

    def merge_children(self, versions: Versions, indent: bytes) -> None:
        base, left, right = versions
        runs = base.items if base else (), left.items if left else (), right.items if right else ()
        parent = base or left or right
        assert parent
        steps = self.planner.three_way(runs, parent) if base else self.planner.two_way(*runs[1:], parent)
        self._write(steps, versions, parent, indent)

    def _copy(self, side: int, tree: Tree, indent: bytes) -> None:
        stays = tree.indent == indent or NEWLINE not in tree.text
        if tree not in self._moves.destination_ancestors and (stays or tree.is_leaf):
            self.output.write(tree.text if stays else _moved(tree, indent))
        else:
            versions = (None, tree, None) if side == LEFT else (None, None, tree)
            self._write(self.planner.with_moved_edits(Child.each(side, tree.items)), versions, tree, indent)

    def _join(self, left: Tree, right: Tree, indent: bytes) -> None:
        """Both sides added this node."""
        ours, theirs = _moved(left, indent), _moved(right, indent)
        if same(left, right):
            self._copy(LEFT, left, indent)
        elif left.role.prose and not left.identity and (joined := text.join_prose(ours, theirs)):
            self.output.mark(Tier.TRIAL, left.symbol, _JOINED)
            self.output.write(joined)
        elif left.is_joinable and not (left.is_leaf or right.is_leaf):
            if left.role.setting or not left.role.joinable:
                self.output.mark(Tier.TRIAL, left.symbol, _JOINED)
            self.merge_children((None, left, right), indent)
        elif side := _better_documented(left, right):
            self._copy(side, left if side == LEFT else right, indent)
        else:
            self.output.mark(
                Tier.CONFLICT, left.symbol, "{left} and {right} both add it, with different content"
            )
            self.output.write(ConflictText(ours, theirs))

    def _leaf(self, trees: Sequence[Tree], indent: bytes) -> None:
        base, role = trees[BASE], trees[BASE].role
        texts = [_moved(tree, indent) for tree in trees]
        merged = text.TextMerge([ConflictText(texts[LEFT], texts[RIGHT])], reworded=True)
        spaced = [len(tree.text.split()) > 1 for tree in trees]
        reformatter = next((side for side in SIDES if same(base, trees[side])), None)
        if role.prose or (not role.atom and (reformatter or spaced[BASE] or all(spaced[1:]))):
            right_first = not role.prose and self._order.right_first(Choice.STATEMENTS)
            merged = text.merge_text(texts, _style(base), right_first=right_first, indent=indent)
        if reformatter and not (merged.clean and role.prose):
            # The edit wins, unless it means the same in the new quotes.
            edit, both = texts[OTHER[reformatter]], b"".join(p for p in merged.pieces if isinstance(p, bytes))
            if merged.clean and role.string and unquoted(both) == unquoted(edit):
                edit = both
            elif texts[BASE].split() != texts[reformatter].split():
                self.output.mark(Tier.TRIAL, base.symbol, RESTYLED)
            self.output.write(edit)
            return
        if not merged.clean:
            self.output.mark(Tier.CONFLICT, base.symbol, _DIFFERENT)
        elif not reformatter and (merged.reworded or not role.prose):
            self.output.mark(Tier.TRIAL, base.symbol, "{left} and {right} both change one piece of text")
        self.output.pieces += merged.pieces

    def _write(self, steps: list[Step], versions: Versions, parent: Tree, indent: bytes) -> None:
        children = [step for step in steps if isinstance(step, Child)]
        has_conflict = ConflictStep in map(type, steps)
        if parent.role.body and not has_conflict and not any(child.item.is_value for child in children):
            self._empty_block(versions, parent, indent)
            return
        layout = Layout(versions, children, indent)
        cursor = _Cursor(layout, indent, _separators(layout, steps))
        for step in steps:
            if isinstance(step, Child):
                self._child(step, cursor)
            elif isinstance(step, ConflictStep):
                self._conflict(step, cursor)
            elif isinstance(step, TrialStep):
                self.output.mark(Tier.TRIAL, step.at.symbol, step.reason)
            elif isinstance(step, Replacement):
                self.nearby.replaced(step, len(self.output.pieces))
            elif isinstance(step, Removal):
                self.removed |= dict.fromkeys(step.old, len(self.output.pieces))
        if children or has_conflict:
            self.output.write(layout.tail())

    def _child(self, child: Child, cursor: "_Cursor") -> None:
        output, is_first, (base, left, right) = self.output, cursor.previous is None, child.versions
        item, pieces = child.item, output.pieces
        if gap := cursor.advance(child):
            output.write(gap)
        has_lead = (left and left.lead) or (right and right.lead)
        has_comment = (left and left.comment_after) or (right and right.comment_after)
        if (has_lead or has_comment or item.role.setting or item.role.imports) and (
            doubt := header_doubt(child)
        ):
            output.mark(doubt[0], item.symbol, doubt[1])
        if has_lead and cursor.takes_lead(child):
            self._lead(child, cursor.indent)
        start = len(pieces)
        if cursor.has_base and not base and left and right and are_lists(left, right):
            self.merge_children((None, left, right), cursor.indent)
        else:
            self.merge_node(base, left, right, cursor.indent)
        if (branches := item.parent.role.branches) and item.kind == branches.kind:
            output.swap_word(start, branches.first if is_first else branches.later)
        if item.is_value and item.stands_alone:
            output.nodes.append(WrittenNode(start, len(pieces), item))
        if separator := cursor.separators.get(child, item.separator):
            output.write(separator)
        if has_comment:
            self._comment_after(child, cursor)

    def _lead(self, child: Child, indent: bytes) -> None:
        base, left, right = leads = [item.lead if item else None for item in child.versions]
        if left and right and not base and not same(left, right):
            if left.items[0].role.comment and right.items[0].role.comment:
                self.output.mark(Tier.TRIAL, left.symbol, _COMMENTED)
            self.merge_children(leads, indent)
        elif not base or (left and right):
            self.merge_node(base, left, right, indent)
        elif (kept := left or right) and not same(base, kept):
            self.merge_children(leads, indent)

    def _comment_after(self, child: Child, cursor: "_Cursor") -> None:
        base, left, right = (
            reindent(item.comment_after, item.indent, cursor.indent) if item else b""
            for item in child.versions
        )
        if len({base, left, right}) < 3:
            self.output.write(pick(base, left, right))
        elif not base:
            self.output.mark(Tier.TRIAL, child.item.symbol, _COMMENTED)
            self.output.write(left + right)
        elif left and right and (merged := text.merge_text((base, left, right), text.PLAIN)).clean:
            self.output.pieces += merged.pieces
        else:
            self.output.mark(Tier.CONFLICT, child.item.symbol, _DIFFERENT)
            self.output.write(ConflictText(left, right))
        cursor.ends_line = bool(self.output.pieces[-1])

    def _conflict(self, conflict: ConflictStep, cursor: "_Cursor") -> None:
        texts = []
        for side, run in zip(SIDES, conflict[:2], strict=True):
            branch = _Cursor(cursor.layout, cursor.indent, {})
            branch.previous = cursor.previous
            with self.output.captured() as written:
                for child in Child.each(side, run):
                    self._child(child, branch)
            texts.append(bytes(written))
        self.output.mark(Tier.CONFLICT, conflict.at.symbol, conflict.reason)
        self.output.write(ConflictText(*texts))
        if conflict.left or conflict.right:
            cursor.previous = Child(None, *(run[-1] if run else None for run in conflict[:2]))

    def _empty_block(self, versions: Versions, parent: Tree, indent: bytes) -> None:
        self.planner.line_merge_is_wrong = True
        self.output.mark(Tier.CONFLICT, parent.symbol, "together, {left} and {right} leave a block empty")
        self.output.write(ConflictText(*(_moved(tree, indent) if tree else b"" for tree in versions[1:])))


class _Cursor:
    """The position in a list that is being written. With no `layout`, each child keeps its gap."""

    def __init__(self, layout: Layout | None, indent: bytes, separators: dict[Child, bytes]) -> None:
        self.layout = layout
        self.indent = indent
        self.separators = separators
        self.previous: Child | None = None
        self.has_base = not layout or layout.versions[BASE] is not None
        self.ends_line = False
        self._leads: dict[bytes, Child] = {}

    def takes_lead(self, child: Child) -> bool:
        """If both sides add an entry at the top of a group, both have its comment, which is needed once."""
        if not (child.side and child.item.lead) or child.item.prefixes:
            return True
        first = self._leads.setdefault(child.item.lead.text, child)
        groups = self.layout.groups if self.layout and first.side != child.side else {}
        return child not in groups or groups[child] is not groups.get(first)

    def advance(self, child: Child) -> bytes:
        gap = self.layout.gap(self.previous, child) if self.layout else child.item.gap
        if NEWLINE in gap:
            self.indent = gap.rpartition(b"\n")[2]
        elif self.ends_line:
            gap = b"\n" + self.indent  # or a comment would swallow the rest of the line
        self.previous, self.ends_line = child, False
        return gap


def _separators(layout: Layout, steps: list[Step]) -> dict[Child, bytes]:
    found = {}
    following: Child | None = None
    for step in reversed(steps):
        if isinstance(step, Child) and step.item.is_value:
            found[step], following = layout.separator(step, following), step
        elif isinstance(step, Child) and following and not step.item.role.comment:
            following = step
        elif isinstance(step, ConflictStep) and (run := step.left or step.right):
            following = Child.each(LEFT if step.left else RIGHT, run)[0]
    return found


def _are_in_step(base: Tree, left: Tree, right: Tree) -> bool:
    """Whether all three have the same children, and the sides the same white space and separators."""
    old, ours, theirs = base.items, left.items, right.items
    if not (in_place(old, ours) and in_place(old, theirs)) or left.tail != right.tail:
        return False
    return [*map(_SPACING, ours)] == [*map(_SPACING, theirs)]


def _regroups(trees: Sequence[Tree]) -> bool:
    """Whether one side changes an operator and the other its operands: `a * b + c` and `a * (b * c)`."""
    if trees[BASE].role.is_list or not (old := trees[BASE].operator):
        return False
    operands = [[item.operator for item in tree.items] for tree in trees]
    return any(
        trees[side].operator not in (old, trees[OTHER[side]].operator)
        and operands[OTHER[side]] != operands[BASE]
        for side in SIDES
    )


def _better_documented(left: Tree, right: Tree) -> int | None:
    """Of two copies of the same code, the side that has all the other's comments."""
    if left.role.prose or not same(left, right, comments=False):
        return None
    return RIGHT if only_grew(left, right) else LEFT if only_grew(right, left) else None


def _style(leaf: Tree) -> text.Style:
    if leaf.role.comment:
        return text.COMMENT
    if leaf.role.prose:
        return text.DOCSTRING if leaf.role.quoted else text.PLAIN
    return text.LITERAL


def _moved(tree: Tree, indent: bytes) -> bytes:
    return tree.text if tree.role.string else reindent(tree.text, tree.indent, indent)

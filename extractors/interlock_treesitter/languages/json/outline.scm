(pair key: (_) @name) @definition.key
; By custom such a key is a comment.
((pair key: (_) @_key) @repeatable (#match? @_key "^\"(//|#|_+comment)"))

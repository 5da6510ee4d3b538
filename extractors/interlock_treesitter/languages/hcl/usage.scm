((_ (variable_expr) @part.1 . (get_attr (identifier) @reference)) (#not-eq? @part.1 "data"))
((_ (variable_expr) @part.1 . (get_attr (identifier) @part.2) . (get_attr (identifier) @reference)) (#eq? @part.1 "data"))
; These name what has gone.
((attribute . (identifier) @_from (expression (get_attr (identifier) @ignore))) (#eq? @_from "from"))

(block (body (attribute . (identifier) @unique.argument))) @within
(object (object_elem key: (_) @unique.key)) @within

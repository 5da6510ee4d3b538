(config_file (body (block . (identifier) @part.1 . (string_lit) @name . (block_start)) @definition.block))
(config_file (body (block . (identifier) @part.1 . (string_lit) @part.2 . (string_lit) @name . (block_start)) @definition.block))
((block . (identifier) @part.1 (body (attribute . (identifier) @name) @definition.local)) (#eq? @part.1 "locals"))
(config_file (body (attribute . (identifier) @name) @definition.key))
; Others, such as a provider with an alias, may repeat.
((block . (identifier) @_type) @repeatable (#not-match? @_type "^(resource|data|ephemeral|variable|output|module)$"))

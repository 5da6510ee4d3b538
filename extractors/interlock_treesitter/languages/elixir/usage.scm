; A bare word is a variable, which any pattern may bind. Only calls and modules are followed.
(call target: (identifier) @reference)
(alias) @reference
(dot left: (_) @receiver right: (identifier) @member)
(unary_operator operator: "@" operand: (call target: (_) @ignore))
((unary_operator operand: (call target: (_) @_type (arguments (binary_operator left: (call target: (_) @ignore)))))
  (#any-of? @_type "spec" "callback" "type" "typep" "opaque"))
(unary_operator operator: "&" operand: (binary_operator left: (identifier) @reference operator: "/"))

(call target: [(identifier) @callee (dot right: (identifier) @callee)] (arguments) @arguments)
(binary_operator operator: "|>" right: (call target: [(identifier) @piped (dot right: (identifier) @piped)]))
(call target: [(identifier) @trailed (dot right: (identifier) @trailed)] (do_block))

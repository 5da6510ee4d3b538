[(identifier) (constant)] @reference
(call receiver: (_) @receiver method: (_) @member)
(scope_resolution scope: (_) @receiver name: (_) @member)

(call method: (_) @callee arguments: (_) @arguments)
(call method: (_) @callee !arguments)
; `Cart.new(1)` is a call of the class.
(call
  receiver: [(constant) @callee (scope_resolution name: (_) @callee)]
  method: (identifier) @_new
  arguments: (_)? @arguments
  (#eq? @_new "new"))
(argument_list (pair key: (_) @name) @argument.keyword)
[(splat_argument) (hash_splat_argument) (forward_argument)] @argument.spread
(block_argument) @argument.none

[(method) (singleton_method) (block) (do_block) (lambda)] @function
(method_parameters (identifier) @local)
(block_parameters (identifier) @local)
(lambda_parameters (identifier) @local)
(destructured_parameter (identifier) @local)
(optional_parameter name: (_) @local)
(keyword_parameter name: (_) @local)
(splat_parameter name: (_) @local)
(hash_splat_parameter name: (_) @local)
(block_parameter name: (_) @local)
(assignment left: (identifier) @local)
(operator_assignment left: (identifier) @local)
(left_assignment_list (identifier) @local)
(exception_variable (identifier) @local)
(for pattern: (identifier) @local)

(hash (pair key: [(hash_key_symbol) (simple_symbol) (string)] @unique.key)) @within

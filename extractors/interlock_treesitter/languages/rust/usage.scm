[(identifier) (type_identifier)] @reference
(field_expression value: (_) @receiver field: (field_identifier) @member)
(scoped_identifier path: (_) @receiver name: (identifier) @member)
(scoped_type_identifier path: (_) @receiver name: (_) @member)
(struct_expression name: (_) @receiver body: (field_initializer_list (field_initializer field: (_) @member)))
; Inside a macro's arguments there are only tokens: `a.b` and `a::b` are not uses of a bare `b`.
(token_tree ["." "::"] . (identifier) @ignore)
(attribute [(identifier) @ignore (token_tree (identifier) @ignore)])
(lifetime (identifier) @ignore)

(call_expression
  function: [(identifier) @callee (field_expression field: (_) @callee) (scoped_identifier name: (_) @callee)]
  arguments: (_) @arguments)
(arguments (attribute_item) @argument.spread)

[(function_item) (function_signature_item) (closure_expression)] @function
(parameter pattern: (identifier) @local)
(parameter pattern: (identifier) @local type: [(type_identifier) @type (reference_type type: (type_identifier) @type)])
(closure_parameters (identifier) @local)
(type_parameter name: (_) @local)
(let_declaration pattern: (identifier) @local)
(let_declaration pattern: (identifier) @local value: (struct_expression name: (type_identifier) @type))
(let_condition pattern: (identifier) @local)
(for_expression pattern: (identifier) @local)
((match_pattern . (identifier) @local) (#match? @local "^[a-z_]"))
((tuple_struct_pattern (identifier) @local) (#match? @local "^[a-z_]"))
(tuple_pattern (identifier) @local)
(slice_pattern (identifier) @local)
(ref_pattern (identifier) @local)
(mut_pattern (identifier) @local)
(reference_pattern (identifier) @local)
(captured_pattern . (identifier) @local)
(field_pattern [(shorthand_field_identifier) @local pattern: (identifier) @local])

(field_initializer_list [(field_initializer . field: (_) @unique.field) (shorthand_field_initializer . (identifier) @unique.field)]) @within

(struct_expression name: [(type_identifier) @callee (scoped_type_identifier name: (_) @callee)] body: (_) @arguments)
[(field_initializer field: (_) @name) (shorthand_field_initializer (identifier) @name)] @argument.keyword
(base_field_initializer) @argument.spread

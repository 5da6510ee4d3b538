[(simple_identifier) (type_identifier)] @reference
(navigation_expression target: (_) @receiver suffix: (navigation_suffix suffix: (simple_identifier) @member))
(user_type (type_identifier) @receiver . "." . (type_identifier) @member)
; In `.red`, the receiver is inferred.
(prefix_expression "." @receiver . (simple_identifier) @member)
(pattern "." @receiver . (simple_identifier) @member)
(value_argument_label (simple_identifier) @ignore)
(parameter external_name: (_) @ignore)

(call_expression
  . [(simple_identifier) @callee (navigation_expression suffix: (navigation_suffix suffix: (_) @callee))]
  (call_suffix (value_arguments "(") @arguments))
(call_expression
  . [(simple_identifier) @trailed (navigation_expression suffix: (navigation_suffix suffix: (_) @trailed))]
  (call_suffix (lambda_literal)))
(value_argument name: (_) @name) @argument.keyword

[(function_declaration) (protocol_function_declaration) (init_declaration) (lambda_literal)
 (computed_property) (subscript_declaration)] @function
(parameter (simple_identifier) @local . ":")
(parameter (simple_identifier) @local . (user_type) @type)
(lambda_parameter name: (simple_identifier) @local)
(type_parameter . (type_identifier) @local)
(_ bound_identifier: (_) @local)
(property_declaration (pattern bound_identifier: (_) @local) . (type_annotation (user_type) @type))

(statements (property_declaration (pattern bound_identifier: (_) @unique.variable))) @within
